//! Jobs that stop each other.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::signal::Signal;
use crate::{CancellationToken, background};

/// How often the members' records are looked at.
const PERIOD: Duration = Duration::from_micros(100);

/// Jobs of which the first to `finish!`, `fail!` or `abort!` cancels the others, on whichever
/// streams and GPUs they run. Each enters with [`Job::in_race`](crate::Job::in_race).
///
/// A background thread watches them while any is alive, so nobody needs to be waiting. Jobs that finish at
/// about the same time may each report a value. A race is run once: a job that enters after its
/// end is cancelled at once.
#[derive(Clone, Default)]
pub struct Race(Arc<Shared>);

#[derive(Default)]
struct Shared {
    over: CancellationToken,
    /// Not empty exactly while the watching task runs.
    members: Mutex<Vec<Weak<Member>>>,
}

/// A job's place in a race.
pub struct Member {
    race: Race,
    signal: Arc<Signal>,
}

impl Race {
    /// A race with no jobs yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn over(&self) -> &CancellationToken {
        &self.0.over
    }

    pub(crate) fn join(&self, signal: Arc<Signal>) -> Arc<Member> {
        let race = self.clone();
        signal.add_lookout(move |_, round| race.look_at_one(round));
        let member = Arc::new(Member {
            race: self.clone(),
            signal,
        });
        let mut members = self.0.members.lock();
        if members.is_empty() {
            let race = self.clone();
            background::spawn(async move {
                while race.look() {
                    background::sleep(PERIOD).await;
                }
            });
        }
        members.push(Arc::downgrade(&member));
        member
    }

    /// Looks at the member whose turn it is, unless another thread is looking.
    fn look_at_one(&self, round: usize) {
        let members = self.0.members.try_lock();
        let member = members.and_then(|all| all.get(round.checked_rem(all.len())?)?.upgrade());
        member.inspect(|member| member.look());
    }

    /// Tells whether there is anything left to watch.
    fn look(&self) -> bool {
        let mut members = self.0.members.lock();
        members.retain(|member| {
            member.upgrade().inspect(|member| member.look()).is_some()
                && !self.over().is_cancelled()
        });
        !members.is_empty()
    }
}

impl Member {
    fn look(&self) {
        if self.signal.has_verdict() {
            self.signal.ring_for_verdict();
            self.race.over().cancel();
        }
    }
}

impl Drop for Member {
    /// The job may have ended between two looks.
    fn drop(&mut self) {
        self.look();
    }
}

impl std::fmt::Debug for Race {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Race")
            .field("over", &self.over().is_cancelled())
            .finish()
    }
}
