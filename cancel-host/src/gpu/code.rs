//! A module of cust's or cudarc's, and its unloading.

use std::ffi::CString;
use std::sync::Arc;

use super::bindings::{self, Address, Raw};
use super::context::Context;
use super::device::pool_of;
use super::driver::{Handle, cuda, cuda_get};
use crate::Result;
use crate::doorbell::Table;
use crate::pool::Pool;

/// A module of cust's or cudarc's.
pub trait Native: 'static {
    /// The `CUfunction` with this symbol, which lives as long as the module.
    fn raw_function(&self, symbol: &str) -> Result<Raw>;
}

/// Loads PTX into the current context, with the user's options.
pub type Loader<M> = Box<dyn Fn(&str) -> Result<M> + Send + Sync>;

struct Shared<M>(M);

// SAFETY: both libraries' modules are only a handle, and the driver's API is thread-safe.
unsafe impl<M> Send for Shared<M> {}
// SAFETY: as for `Send`.
unsafe impl<M> Sync for Shared<M> {}

/// A loaded module. Every job that launched one of its kernels holds it too.
pub struct Code<M: Native> {
    /// `None` only while it is dropped.
    native: Option<Shared<M>>,
    /// The same module and its bells, if it has a cancellable kernel.
    finished: Option<(Handle, Arc<Table>)>,
    pub context: Context,
    pub pool: Arc<Pool>,
}

impl<M: Native> Code<M> {
    /// Takes a module of the current context. `kernel` is the symbol of any finished kernel in it.
    pub fn new(native: M, kernel: Option<&str>) -> Result<Self> {
        let context = Context::current()?;
        let pool = pool_of(context)?;
        let mut code = Self {
            native: Some(Shared(native)),
            finished: None,
            context,
            pool,
        };
        if let Some((doorbell, kernel)) = code.pool.device.doorbell().zip(kernel) {
            let function = code.function(kernel)?;
            // SAFETY: the function is loaded.
            let module =
                Handle(unsafe { cuda_get!("finding a module", cuFuncGetModule(function.0))? });
            code.finished = Some((
                module,
                doorbell.table_at(address_in(module, cancel_ptx::BELLS)?),
            ));
        }
        Ok(code)
    }

    pub fn native(&self) -> &M {
        &self.native.as_ref().expect("it is loaded").0
    }

    pub fn function(&self, symbol: &str) -> Result<Handle> {
        self.native().raw_function(symbol).map(Handle)
    }

    fn finished(&self) -> &(Handle, Arc<Table>) {
        self.finished
            .as_ref()
            .expect("only the code of a cancellable kernel is asked")
    }

    pub fn bells(&self) -> &Arc<Table> {
        &self.finished().1
    }

    /// The address of one of its variables. The context must be current.
    pub fn address_of(&self, symbol: &str) -> Result<Address> {
        address_in(self.finished().0, symbol)
    }
}

fn address_in(module: Handle, symbol: &str) -> Result<Address> {
    let symbol = CString::new(symbol).expect("a symbol has no NUL");
    // SAFETY: the callers keep the module loaded.
    unsafe {
        cuda_get!(
            "finding a variable",
            cuModuleGetGlobal_v2(std::ptr::null_mut(), module.0, symbol.as_ptr())
        )
    }
}

/// How many registers a thread of a loaded kernel has. Its context must be current.
pub fn registers(function: Handle) -> Result<u32> {
    // SAFETY: the callers keep the module loaded.
    Ok(unsafe {
        cuda_get!(
            "loading a kernel",
            cuFuncGetAttribute(bindings::FUNC_NUM_REGS, function.0)
        )?
    } as u32)
}

/// Changes an attribute of a loaded kernel, and gives the new value. Its context must be current.
pub fn update_attribute(
    function: Handle,
    attribute: u32,
    value: impl FnOnce(i32) -> i32,
) -> Result<i32> {
    // SAFETY: the callers keep the module loaded.
    unsafe {
        let old = cuda_get!(
            "reading a kernel's attribute",
            cuFuncGetAttribute(attribute, function.0)
        )?;
        let new = value(old);
        if new != old {
            cuda!(
                "setting a kernel's attribute",
                cuFuncSetAttribute(function.0, attribute, new)
            )?;
        }
        Ok(new)
    }
}

impl<M: Native> Drop for Code<M> {
    /// Unloading waits for every running kernel, and this thread may be the one to cancel those.
    fn drop(&mut self) {
        let (native, finished, context) = (self.native.take(), self.finished.take(), self.context);
        let pool = self.pool.clone();
        self.pool.chores.add(move || {
            finished.inspect(|(_, bells)| bells.close());
            let _ = context.with(|| {
                drop(native);
                Ok(())
            });
            drop(pool);
        });
    }
}
