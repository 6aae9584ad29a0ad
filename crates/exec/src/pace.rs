//! Gives a busy task's thread back now and then. Only there can the task be cancelled.

use std::time::{Duration, Instant};

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};

const LONGEST_TURN: Duration = Duration::from_millis(20);

/// The clock is read once in so many steps of a loop.
const STEPS_PER_LOOK: usize = 1 << 14;

pub(crate) struct Pace {
    since: Instant,
    steps: usize,
}

impl Pace {
    pub(crate) fn new() -> Self {
        Self { since: Instant::now(), steps: 0 }
    }

    /// To be called before work of so many cheap steps.
    #[inline]
    pub(crate) async fn spend(&mut self, steps: usize) {
        self.steps += steps;
        if self.steps >= STEPS_PER_LOOK {
            self.steps = 0;
            if self.since.elapsed() > LONGEST_TURN {
                tokio::task::yield_now().await;
                self.since = Instant::now();
            }
        }
    }
}

/// The same items. A stream that is always ready would otherwise keep its thread.
pub(crate) fn paced<T: Send>(
    items: impl Stream<Item = T> + Send + Unpin + 'static,
) -> BoxStream<'static, T> {
    let next = |(mut items, mut pace): (_, Pace)| async move {
        pace.spend(STEPS_PER_LOOK).await;
        Some((StreamExt::next(&mut items).await?, (items, pace)))
    };
    stream::unfold((items, Pace::new()), next).fuse().boxed()
}
