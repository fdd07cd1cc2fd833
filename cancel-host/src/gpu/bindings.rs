//! The part of the CUDA driver's API that this crate calls, as `cuda.h` declares it.
//!
//! These are our own, since other crates' follow whichever toolkit is installed, and make a closed enum
//! of the error codes. CUDA 12.0 has all of them.

#![allow(non_snake_case)]

use std::ffi::{c_char, c_void};

use libloading::Library;

use crate::attribute::Attribute;
use crate::size::LaunchSize;

/// A `CUcontext`, `CUstream` or any other of the driver's handles.
pub type Raw = *mut c_void;
/// A `CUdeviceptr`.
pub type Address = u64;

macro_rules! functions {
    ($($name:ident($($param:ty),*);)*) => {
        /// Each returns a `CUresult`.
        pub struct Driver {
            $(pub $name: unsafe extern "system" fn($($param),*) -> u32,)*
        }

        impl Driver {
            /// # Safety
            /// `library` must be the CUDA driver.
            pub unsafe fn new(library: &'static Library) -> Result<Self, libloading::Error> {
                // SAFETY: the caller's promise.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}

functions! {
    cuInit(u32);
    cuGetErrorName(u32, *mut *const c_char);
    cuGetErrorString(u32, *mut *const c_char);
    cuThreadExchangeStreamCaptureMode(*mut u32);
    cuDeviceGetCount(*mut i32);
    cuDeviceGetAttribute(*mut i32, u32, i32);

    cuCtxGetCurrent(*mut Raw);
    cuCtxGetId(Raw, *mut u64);
    cuCtxPushCurrent_v2(Raw);
    cuCtxPopCurrent_v2(*mut Raw);
    cuCtxGetDevice(*mut i32);
    cuCtxGetExecAffinity(*mut [u32; 2], u32);
    cuCtxGetLimit(*mut usize, u32);
    cuCtxSetLimit(u32, usize);
    cuCtxGetStreamPriorityRange(*mut i32, *mut i32);
    cuCtxSynchronize();

    cuMemAlloc_v2(*mut Address, usize);
    cuMemFree_v2(Address);
    cuMemHostRegister_v2(*mut c_void, usize, u32);
    cuMemHostUnregister(*mut c_void);
    cuMemHostGetDevicePointer_v2(*mut Address, *mut c_void, u32);
    cuMemsetD8Async(Address, u8, usize, Raw);
    cuMemsetD32Async(Address, u32, usize, Raw);
    cuMemcpyHtoDAsync_v2(Address, *const c_void, usize, Raw);
    cuMemcpyDtoHAsync_v2(*mut c_void, Address, usize, Raw);

    cuStreamCreate(*mut Raw, u32);
    cuStreamCreateWithPriority(*mut Raw, u32, i32);
    cuStreamDestroy_v2(Raw);
    cuStreamGetCtx(Raw, *mut Raw);
    cuStreamQuery(Raw);
    cuStreamSynchronize(Raw);
    cuStreamBatchMemOp_v2(Raw, u32, *mut WriteValue, u32);
    cuStreamIsCapturing(Raw, *mut u32);
    cuStreamGetCaptureInfo_v2(Raw, *mut u32, *mut u64, *mut Raw, *mut *const Raw, *mut usize);
    cuStreamBeginCapture_v2(Raw, u32);
    cuStreamEndCapture(Raw, *mut Raw);

    cuEventCreate(*mut Raw, u32);
    cuEventDestroy_v2(Raw);
    cuEventRecord(Raw, Raw);
    cuEventQuery(Raw);

    cuGraphInstantiateWithFlags(*mut Raw, Raw, u64);
    cuGraphLaunch(Raw, Raw);
    cuGraphDestroy(Raw);
    cuGraphExecDestroy(Raw);

    cuGraphRetainUserObject(Raw, Raw, u32, u32);
    cuUserObjectCreate(*mut Raw, *mut c_void, unsafe extern "system" fn(*mut c_void), u32, u32);
    cuUserObjectRelease(Raw, u32);
    cuModuleLoadData(*mut Raw, *const c_void);
    cuModuleUnload(Raw);
    cuModuleGetFunction(*mut Raw, Raw, *const c_char);
    cuModuleGetGlobal_v2(*mut Address, *mut usize, Raw, *const c_char);
    cuFuncGetModule(*mut Raw, Raw);
    cuFuncGetAttribute(*mut i32, u32, Raw);
    cuFuncSetAttribute(Raw, u32, i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut i32, Raw, i32, usize);
    cuLaunchKernelEx(*const LaunchConfig, Raw, *mut *mut c_void, *mut *mut c_void);
}

/// A `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    stream: Raw,
    attributes: *const Attribute,
    attribute_count: u32,
}

impl LaunchConfig {
    pub fn new(size: &LaunchSize, stream: Raw, attributes: &[Attribute]) -> Self {
        Self {
            grid: size.grid.0,
            block: size.block.0,
            shared: size.shared,
            stream,
            attributes: attributes
                .first()
                .map_or(std::ptr::null(), |_| attributes.as_ptr()),
            attribute_count: attributes.len() as u32,
        }
    }
}

/// A `CUstreamBatchMemOpParams` that writes a word.
#[repr(C)]
pub struct WriteValue {
    operation: u32,
    address: Address,
    value: u32,
    /// The flags, and padding to the size of the union.
    zeros: [u32; 7],
}

impl WriteValue {
    pub fn new(address: Address, value: u32) -> Self {
        Self {
            operation: 2,
            address,
            value,
            zeros: [0; 7],
        }
    }
}

pub const ERROR_INVALID_VALUE: u32 = 1;
pub const ERROR_STUB_LIBRARY: u32 = 34;
pub const ERROR_NO_DEVICE: u32 = 100;
pub const ERROR_INVALID_CONTEXT: u32 = 201;
pub const ERROR_NOT_FOUND: u32 = 500;
pub const ERROR_NOT_READY: u32 = 600;
pub const ERROR_CONTEXT_IS_DESTROYED: u32 = 709;

pub const DEVICE_CLOCK_RATE: u32 = 13;
pub const DEVICE_MULTIPROCESSOR_COUNT: u32 = 16;
pub const FUNC_LOCAL_SIZE_BYTES: u32 = 3;
pub const FUNC_NUM_REGS: u32 = 4;
/// All that can be set: the limit on dynamic shared memory, the carveout, and those about clusters.
pub const FUNC_SETTABLE: [u32; 7] = [8, 9, 11, 12, 13, 14, 15];

pub const EVENT_DISABLE_TIMING: u32 = 2;
pub const EXEC_AFFINITY_SM_COUNT: u32 = 0;
pub const LIMIT_STACK_SIZE: u32 = 0;
pub const MEMHOSTREGISTER_DEVICEMAP: u32 = 2;
pub const STREAM_CAPTURE_MODE_RELAXED: u32 = 2;
pub const STREAM_NON_BLOCKING: u32 = 1;
pub const USER_OBJECT_NO_DESTRUCTOR_SYNC: u32 = 1;
