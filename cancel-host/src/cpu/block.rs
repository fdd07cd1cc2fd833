//! A resident block: its threads, and the meetings among them.

use std::ops::Range;
use std::rc::Rc;

use cancel_device::control::BlockWords;
use cancel_device::sys::Meeting;

use super::Fault;
use super::grid::Grid;
use super::shared::SharedMemory;
use super::thread::{Arrival, Pause, Sm, Thread};

/// What a shuffle gives for a lane that is not there.
const UNDEFINED: u32 = 0xa5a5_a5a5;

#[derive(Clone, Copy)]
enum State {
    Ready,
    Waiting(Arrival),
    Gone,
}

pub struct Block {
    number: u64,
    grid: Rc<Grid>,
    threads: Vec<Thread>,
    states: Vec<State>,
    /// The threads that can run, each with the result of its last meeting.
    ready: Vec<(usize, u32)>,
    alive: usize,
    shared: SharedMemory,
}

impl Block {
    pub fn new(grid: &Rc<Grid>, number: u64) -> Result<Self, Fault> {
        let size = grid.size.block.count() as usize;
        let sm = Rc::new(Sm {
            grid: grid.clone(),
            block: number,
            words: BlockWords::default().into(),
            cache: Vec::new().into(),
        });
        Ok(Self {
            number,
            grid: grid.clone(),
            threads: (0..size)
                .map(|thread| Thread::new(&sm, thread as u32))
                .collect::<Result<_, _>>()?,
            states: vec![State::Ready; size],
            ready: (0..size).map(|thread| (thread, 0)).collect(),
            alive: size,
            shared: SharedMemory::default(),
        })
    }

    pub fn is_done(&self) -> bool {
        self.alive == 0
    }

    /// Runs some of its threads for a step each, and returns how many.
    pub fn take_turn(&mut self, random: &mut fastrand::Rng) -> Result<u64, Fault> {
        let most = random.u64(1..=4 * self.threads.len() as u64);
        let mut shared = std::mem::take(&mut self.shared);
        let stepped = shared.with(|| {
            for steps in 0..most {
                if self.ready.is_empty() {
                    return Ok(steps);
                }
                let (thread, reply) = self.ready.swap_remove(random.usize(..self.ready.len()));
                self.step(thread, reply)?;
            }
            Ok(most)
        });
        self.shared = shared;
        stepped
    }

    fn step(&mut self, thread: usize, reply: u32) -> Result<(), Fault> {
        let state = match self
            .grid
            .pulse
            .step(|| self.threads[thread].resume(reply))?
        {
            Pause::GivesWay => {
                self.ready.push((thread, 0));
                return Ok(());
            }
            Pause::Trapped => return Err(Fault::Trap),
            Pause::Meets(arrival) => State::Waiting(arrival),
            Pause::Gone => State::Gone,
        };
        self.states[thread] = state;
        let warp = thread / 32 * 32..(thread / 32 * 32 + 32).min(self.threads.len());
        if matches!(state, State::Waiting(_)) {
            self.release(thread, warp)?;
        } else {
            // Those who waited for this thread wait no longer.
            self.alive -= 1;
            warp.clone()
                .try_for_each(|lane| self.release(lane, warp.clone()))?;
        }
        if self.ready.is_empty() && self.alive > 0 {
            let waiting = self
                .states
                .iter()
                .position(|state| matches!(state, State::Waiting(_)));
            waiting.map_or(Ok(()), |waiting| self.release(waiting, 0..0))?;
            if self.ready.is_empty() {
                return Err(Fault::Deadlock(self.number));
            }
        }
        Ok(())
    }

    /// Ends the meeting that `thread` waits at, if all have come. `warp` is the thread's own.
    fn release(&mut self, thread: usize, warp: Range<usize>) -> Result<(), Fault> {
        let State::Waiting(Arrival { meeting, .. }) = self.states[thread] else {
            return Ok(());
        };
        let (group, mask) = match meeting {
            Meeting::Barrier { .. } if self.ready.is_empty() => (0..self.threads.len(), u32::MAX),
            Meeting::Ballot(mask) | Meeting::Shuffle(mask) if !warp.is_empty() => (warp, mask),
            _ => return Ok(()),
        };
        let members = group
            .clone()
            .filter(|member| mask >> (member % 32) & 1 == 1);
        let is_elsewhere = |member: usize| match self.states[member] {
            State::Waiting(arrival) => arrival.meeting != meeting,
            state => matches!(state, State::Ready),
        };
        if members.clone().any(is_elsewhere) {
            return Ok(());
        }
        let arrival = |member: usize| match self.states[member] {
            State::Waiting(arrival) => Some((member, arrival)),
            _ => None,
        };
        let arrived: Vec<_> = members.clone().filter_map(arrival).collect();
        let yes = || arrived.iter().filter(|(_, arrival)| arrival.value != 0);
        let (count, ballot) = (
            yes().count() as u32,
            yes().fold(0, |bits, (member, _)| bits | 1 << (member % 32)),
        );
        for &(member, Arrival { from, .. }) in &arrived {
            let reply = match meeting {
                Meeting::Barrier { .. } => count,
                Meeting::Ballot(_) => ballot,
                Meeting::Shuffle(_) => {
                    let source = arrived
                        .iter()
                        .find(|(lane, _)| *lane == group.start + from as usize);
                    source.map_or(UNDEFINED, |(_, source)| source.value)
                }
            };
            self.states[member] = State::Ready;
            self.ready.push((member, reply));
        }
        Ok(())
    }
}
