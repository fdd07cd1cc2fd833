//! Checks a launch and queues it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cancel_device::control::Launch;
use cancel_device::options::KernelOptions;
use cancel_device::type_tag::TypeTag;

use super::Run;
use super::route::Route;
use super::settle::Waiter;
use super::timeline::Work;
use crate::attribute::Attribute;
use crate::backend::Queue;
use crate::blocks::Claim;
use crate::kernel::Loaded;
use crate::packed::Packed;
use crate::pool::Slot;
use crate::size::LaunchSize;
use crate::{Blocks, Error, Result, pace};

const LONGEST_SLICE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kernel: &'a Arc<Loaded>,
    pub queue: &'a Arc<dyn Queue>,
    pub size: LaunchSize,
    pub args: &'a Packed,
    pub attributes: &'a [Attribute],
    pub blocks: Option<&'a Blocks>,
    pub slice_ns: u32,
}

impl Run {
    fn check(&self, request: &Request) -> Result<()> {
        let signature = &request.kernel.signature;
        request.size.check()?;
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
        if signature.options.contains(KernelOptions::BETWEEN_LAUNCHES) && elsewhere {
            return Err(Error::invalid(
                "a job's whole steps follow one another: launch them all on one stream",
            ));
        }
        Ok(())
    }

    fn route_of(&self, request: &Request) -> Result<Route> {
        let (queue, kernel) = (request.queue, request.kernel);
        if request.blocks.is_some() || request.slice_ns != 0 {
            return self.require_running(queue, &kernel.pool, "`Blocks` or time slices");
        }
        match self.route(queue, &kernel.pool)? {
            Route::UsersCapture
                if kernel
                    .signature
                    .options
                    .contains(KernelOptions::BETWEEN_LAUNCHES) =>
            {
                Err(Error::invalid(
                    "a replay of your own graph cannot count whole steps: capture those with `Graph::capture`",
                ))
            }
            route => Ok(route),
        }
    }

    fn check_cooperative(&self, request: &Request, resumes: bool) -> Result<()> {
        if resumes
            || request
                .kernel
                .signature
                .options
                .contains(KernelOptions::BETWEEN_BLOCKS)
        {
            return Err(Error::invalid(
                "all blocks of a cooperative launch must run together, so it cannot stop between blocks or be resumed",
            ));
        }
        if self
            .launched
            .cooperative_queue
            .is_some_and(|id| id != request.queue.id())
        {
            return Err(Error::invalid(
                "a job's cooperative launches share a grid barrier: launch them all on one stream",
            ));
        }
        Ok(())
    }

    /// The value of [`Launch::stopper`] for this launch.
    fn stopper(&mut self, request: &Request, slot: &Slot) -> Result<u32> {
        let Some(stop) = &mut self.stop_at else {
            return Ok(0);
        };
        let (signature, LaunchSize { grid, block, .. }) = (&request.kernel.signature, request.size);
        if signature.polls && !signature.is_for_sweep {
            return Err(Error::invalid(
                "`stop_at` needs a module that was loaded from `sweep_ptx`; the CPU executor has `Settings::stop_at`",
            ));
        }
        if stop.launch > 0 {
            stop.launch -= 1;
            return Ok(0);
        }
        let exists = stop.block < grid.count() && u64::from(stop.thread) < block.count();
        let fits = grid.count().saturating_mul(block.count()) < u32::MAX.into();
        if !(exists && fits) {
            return Err(Error::invalid(format!(
                "to stop at {stop:?}, the launch must have that thread, and fewer than 2^32"
            )));
        }
        slot.record.stop_after(stop.poll);
        let number = stop.block as u32 * block.count() as u32 + stop.thread;
        // No later launch is the one.
        stop.launch = u32::MAX;
        Ok(number + 1)
    }

    /// # Safety
    /// As for [`launch!`](crate::launch).
    pub unsafe fn launch(&mut self, request: &Request) -> Result<()> {
        self.check(request)?;
        let Request {
            kernel,
            queue,
            size,
            args,
            attributes,
            ..
        } = *request;
        let route = self.route_of(request)?;
        let claim = request
            .blocks
            .map(|blocks| blocks.claim(kernel, &size))
            .transpose()?;
        // SAFETY: the caller's promise.
        let is_cooperative = attributes.iter().any(|it| unsafe { it.is_cooperative() });
        if is_cooperative {
            self.check_cooperative(request, claim.as_ref().is_some_and(Claim::resumes))?;
            kernel.function.prepare_for_full_grid()?;
        }
        let looked = Instant::now();
        if self.skips() {
            return Ok(());
        }
        let slot = self.slot_in(&kernel.pool)?;
        let (code, resident_blocks) =
            kernel
                .function
                .copy_for(size.grid.count(), size.block.count() as u32, size.shared)?;
        if let Some((bell, table)) = self.launched.bell.as_ref().zip(code.bells()) {
            bell.add_table(table);
        }
        let mut hidden = self.hidden_parameter(request, &slot, resident_blocks);
        if let Some(tick) = kernel
            .pool
            .clock
            .trusted_until(looked)
            .filter(|_| route == Route::Runs)
        {
            hidden.trusted_until = tick;
        }
        hidden.stopper = self.stopper(request, &slot)?;
        if let Some(claim) = &claim {
            claim.fill_in(&mut hidden);
        }
        let launch = || {
            if is_cooperative {
                slot.clear_grid_workspace(&**queue)?;
            }
            // SAFETY: the caller's promise, and `check`.
            unsafe { code.launch(&**queue, &size, attributes, args, hidden) }
        };
        let work = Work {
            may_need_cancel: kernel.signature.polls,
            counts_progress: kernel.signature.may_report_progress,
        };
        self.submit(route, queue, &slot, work, launch)?;
        if is_cooperative {
            self.launched.cooperative_queue = Some(queue.id());
        }
        if hidden.step_ticket != 0 {
            (self.launched.steps, self.launched.step_queue) = (hidden.step_count, Some(queue.id()));
        }
        if let Some(claim) = &claim {
            claim.launched(kernel, &size);
        }
        self.claims.extend(claim);
        tracing::trace!(kernel = &*kernel.signature.name, grid = ?size.grid.0, block = ?size.block.0, "launched");
        Ok(())
    }

    fn hidden_parameter(&mut self, request: &Request, slot: &Slot, resident_blocks: u32) -> Launch {
        let Request { kernel, size, .. } = request;
        let (signature, launched) = (&kernel.signature, &mut self.launched);
        let is_first = launched.kernels.is_empty();
        let known = launched
            .kernels
            .iter()
            .position(|known| Arc::ptr_eq(known, kernel));
        let number = known.unwrap_or_else(|| {
            launched.kernels.reserve_exact(1);
            launched.kernels.push(Arc::clone(kernel));
            launched.kernels.len() - 1
        });
        let block_size = size.block.count() as u32;
        let grid = pace::Grid {
            blocks: size.grid.count(),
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
            result_bytes: self.result_bytes as u32,
            step_ticket: if signature.options.contains(KernelOptions::BETWEEN_LAUNCHES) {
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
        if !kernel
            .signature
            .options
            .contains(KernelOptions::BETWEEN_BLOCKS)
        {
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
        let route = self.route_of(&request)?;
        let own_blocks;
        if request.blocks.is_none() {
            own_blocks = Blocks::for_loaded(kernel, request.size.grid)?;
            request.blocks = Some(&own_blocks);
        }
        self.join(Waiter::Rings);
        if self.fault.is_some() || self.skips() {
            return Ok(());
        }
        let slot = self.slot_in(&kernel.pool)?;
        loop {
            self.submit(route, request.queue, &slot, Work::default(), || {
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
