//! A node stops in good order. What was on its way to its clients' shares of a shared subscription
//! goes to other members first.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::sleep;

use super::node::Node;
use super::step::Step;
use crate::engine::Engine;

const GLANCE: Duration = Duration::from_millis(10);

impl Node<'_> {
    /// The node's other tasks end when the log says that it has left.
    pub(super) async fn leave(&self) {
        self.host.standing.is_leaving.store(true, Relaxed);
        self.host.on_all_workers(Engine::close_all).await;
        self.finish_rounds().await;
        // Until the log has the sessions' end, it may have more messages for them.
        let entry = self.outbox.extend(|_| {}, true);
        until(|| self.progress.last_entry.get().0 >= entry).await;
        let ended_at = self.progress.last_entry.get().1;
        until(|| self.progress.dispatched.get() >= ended_at).await;
        self.finish_rounds().await;
        self.outbox.add(&Step::Leave);
        std::future::pending().await
    }

    /// Returns once all that the workers have been given is on its way from here.
    async fn finish_rounds(&self) {
        loop {
            // A turn to give a message back, one for another worker to take it, and one to be sure
            // that this has been submitted.
            for _ in 0..3 {
                self.host.on_all_workers(|_| {}).await;
            }
            until(|| self.batches.items.borrow().is_empty() && self.round_began.get().is_none())
                .await;
            if !self.has_unpacked.take() {
                return;
            }
        }
    }
}

async fn until(holds: impl Fn() -> bool) {
    sleep(GLANCE).await;
    while !holds() {
        sleep(GLANCE).await;
    }
}
