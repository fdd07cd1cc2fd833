//! A launch that is running.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use cancel_device::control::Launch;
use corosensei::stack::DefaultStack;

use super::watchdog::Pulse;
use super::{Settings, StopAt};
use crate::size::LaunchSize;

/// What each thread of a launch runs.
pub type ThreadBody = Arc<dyn Fn() + Send + Sync>;

/// What the threads of a launch share.
pub struct Grid {
    pub pulse: Arc<Pulse>,
    pub size: LaunchSize,
    pub settings: Settings,
    pub log: Option<Sender<StopAt>>,
    pub launch: u32,
    pub body: ThreadBody,
    pub hidden: Launch,
    /// The clock advances only when a thread reads it, so that runs repeat.
    pub nanos: Cell<u32>,
    /// Stacks that no thread is using.
    pub stacks: Rc<RefCell<Vec<DefaultStack>>>,
}
