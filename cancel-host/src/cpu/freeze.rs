//! Stops a host thread for good, so that it no longer touches a kernel's buffers.

use std::thread::JoinHandle;

/// The thread is kept in a signal's handler. The signal is borrowed only for that moment.
#[cfg(unix)]
pub fn freeze(thread: &JoinHandle<()>) {
    use std::os::unix::thread::JoinHandleExt;
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    static IS_FROZEN: AtomicBool = AtomicBool::new(false);
    extern "C" fn stay(_: libc::c_int) {
        IS_FROZEN.store(true, SeqCst);
        loop {
            // SAFETY: a handler may call it.
            unsafe { libc::pause() };
        }
    }
    let _turn = ONE_AT_A_TIME.lock();
    // SAFETY: all zeros are a valid action, and the thread has not been joined.
    unsafe {
        let [mut ours, mut theirs]: [libc::sigaction; 2] = std::mem::zeroed();
        ours.sa_sigaction = stay as *const () as usize;
        libc::sigaction(libc::SIGURG, &ours, &mut theirs);
        libc::pthread_kill(thread.as_pthread_t(), libc::SIGURG);
        while !IS_FROZEN.swap(false, SeqCst) {
            std::thread::yield_now();
        }
        libc::sigaction(libc::SIGURG, &theirs, std::ptr::null_mut());
    }
}

#[cfg(windows)]
pub fn freeze(thread: &JoinHandle<()>) {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::System::Diagnostics::Debug::{CONTEXT, GetThreadContext};
    use windows_sys::Win32::System::Threading::SuspendThread;

    #[repr(align(16))]
    struct Aligned(CONTEXT);
    // SAFETY: the handle is open, and all zeros are a valid context. Reading it waits for the suspension.
    unsafe {
        SuspendThread(thread.as_raw_handle());
        GetThreadContext(thread.as_raw_handle(), &mut std::mem::zeroed::<Aligned>().0);
    }
}
