//! Checks a launch and queues it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cancel_device::control::Launch;
use cancel_device::signature::{TypeTag, option};

use super::settle::Waiter;
use super::{Run, Work};
use crate::args::Packed;
use crate::backend::Queue;
use crate::kernel::Loaded;
use crate::pool::Slot;
use crate::shape::Shape;
use crate::{Blocks, Error, Result, pace};

const LONGEST_SLICE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kernel: &'a Arc<Loaded>,
    pub queue: &'a Arc<dyn Queue>,
    pub shape: Shape,
    pub args: &'a Packed,
    pub blocks: Option<&'a Blocks>,
    pub slice_ns: u32,
}

impl Run {
    fn check(&self, request: &Request) -> Result<()> {
        let signature = &request.kernel.signature;
        request.shape.check()?;
        if !request.args.fit(&signature.params) {
            return Err(Error::Arguments {
                kernel: signature.name.to_string(),
                expected: signature.params.clone(),
                given: request.args.sizes.clone(),
            });
        }
        // A pipeline may hold kernels that have no result.
        if signature.result != self.result && signature.result != const { TypeTag::new::<()>("()") }
        {
            return Err(Error::ResultType {
                kernel: signature.result.to_string(),
                job: self.result.to_string(),
            });
        }
        let elsewhere = self
            .launched
            .step_queue
            .is_some_and(|id| id != request.queue.id());
        if signature.has(option::BETWEEN_LAUNCHES) && elsewhere {
            return Err(Error::invalid(
                "a job's whole steps follow one another: launch them all on one stream",
            ));
        }
        if self.capturing && (request.blocks.is_some() || request.slice_ns != 0) {
            return Err(Error::invalid(
                "a graph cannot hold `Blocks` or time slices: launch those through a job",
            ));
        }
        Ok(())
    }

    /// # Safety
    /// As for [`launch!`](crate::launch).
    pub unsafe fn launch(&mut self, request: &Request) -> Result<()> {
        self.check(request)?;
        let Request {
            kernel,
            queue,
            shape,
            args,
            ..
        } = *request;
        let claim = request
            .blocks
            .map(|blocks| blocks.claim(kernel, &shape))
            .transpose()?;
        let looked = Instant::now();
        if self.skips() {
            return Ok(());
        }
        let slot = self.slot_in(&kernel.pool)?;
        let (code, resident_blocks) = kernel.function.copy_for(
            shape.grid.count(),
            shape.block.count() as u32,
            shape.shared,
        )?;
        if let Some((bell, table)) = self.launched.bell.as_ref().zip(code.bells()) {
            bell.add_table(table);
        }
        let mut hidden = self.hidden_parameter(request, &slot, resident_blocks);
        if let Some(tick) = kernel
            .pool
            .clock
            .trusted_until(looked)
            .filter(|_| !self.capturing)
        {
            hidden.trusted_until = tick;
        }
        if let Some(claim) = &claim {
            claim.fill_in(&mut hidden);
        }
        // SAFETY: the caller's promise, and `check`.
        let launch = || unsafe { code.launch(&**queue, &shape, args, hidden) };
        let work = Work {
            may_need_cancel: kernel.signature.polls,
            counts_progress: kernel.signature.may_report_progress,
        };
        self.submit(queue, &slot, work, launch)?;
        if hidden.step_ticket != 0 {
            (self.launched.steps, self.launched.step_queue) = (hidden.step_count, Some(queue.id()));
        }
        if let Some(claim) = &claim {
            claim.launched(kernel, &shape);
        }
        self.claims.extend(claim);
        tracing::trace!(kernel = &*kernel.signature.name, grid = ?shape.grid.0, block = ?shape.block.0, "launched");
        Ok(())
    }

    fn hidden_parameter(&mut self, request: &Request, slot: &Slot, resident_blocks: u32) -> Launch {
        let Request { kernel, shape, .. } = request;
        let (signature, launched) = (&kernel.signature, &mut self.launched);
        let is_first = launched.kernels.is_empty();
        let known = launched
            .kernels
            .iter()
            .position(|known| Arc::ptr_eq(known, kernel));
        let number = known.unwrap_or_else(|| {
            launched.kernels.push(Arc::clone(kernel));

            launched.kernels.len() - 1
        });
        let block_size = shape.block.count() as u32;
        let grid = pace::Grid {
            blocks: shape.grid.count(),
            resident_blocks,
            block_size,
            is_first,
        };
        let has_verdict = launched.has(|signature| signature.may_have_verdict);
        let interval_ns = self
            .interval_ns
            .unwrap_or(pace::default_interval_ns(has_verdict));
        Launch {
            device: slot.words(),
            host: slot.record.mapped(),
            epoch: slot.epoch(),
            kernel: number as u32,
            options: signature.options,
            bell: launched.bell.as_ref().map_or(0, |bell| bell.offset()),
            block_size,
            pace: pace::pace(interval_ns, kernel.pool.device.chip(), &grid),
            step_ticket: if signature.has(option::BETWEEN_LAUNCHES) {
                slot.next_ticket()
            } else {
                0
            },
            step_count: launched.steps.saturating_add(1),
            slice_ns: request.slice_ns,
            ..Launch::NONE
        }
    }

    /// # Safety
    /// As for [`launch!`](crate::launch).
    pub unsafe fn launch_in_slices(&mut self, request: Request, slice: Duration) -> Result<()> {
        let kernel = request.kernel;
        if !kernel.signature.has(option::BETWEEN_BLOCKS) {
            return Err(Error::invalid(format!(
                "kernel `{}` cannot run in slices: give it `#[cancellable(stop = between_blocks)]`",
                kernel.signature.name
            )));
        }
        if slice.is_zero() || slice > LONGEST_SLICE {
            return Err(Error::invalid(format!(
                "the slice is {slice:?}: choose one above zero, up to 2 s"
            )));
        }
        let mut request = Request {
            slice_ns: slice.as_nanos() as u32,
            ..request
        };
        self.check(&request)?;
        let own_blocks;
        if request.blocks.is_none() {
            own_blocks = Blocks::for_loaded(kernel, request.shape.grid)?;
            request.blocks = Some(&own_blocks);
        }
        self.join(Waiter::Rings);
        if self.fault.is_some() || self.skips() {
            return Ok(());
        }
        let slot = self.slot_in(&kernel.pool)?;
        loop {
            self.submit(request.queue, &slot, Work::default(), || {
                slot.clear_flags(&**request.queue)
            })?;
            // SAFETY: the caller's promise.
            unsafe { self.launch(&request)? };
            self.join(Waiter::Rings);
            let stopped =
                self.fault.is_some() || self.signal.cause().is_some() || self.signal.has_verdict();
            if stopped || self.status().cut == 0 {
                return Ok(());
            }
            slot.record.clear_cut();
        }
    }
}
