//! What the `dunlin` program needs of the workers. It is no part of the API.

use std::sync::{Arc, Weak, mpsc};

use super::Handle;
use crate::engine::Engine;
use crate::log::LogType;
use crate::net::Mailbox;

/// These block until workers have answered, so a hook must not call them. Once the broker has
/// stopped they do nothing.
#[doc(hidden)]
impl Handle {
    /// Publishes lines of the program's log under `$SYS/broker/log/`, as `log_dest topic` asks.
    /// Those of [`LogType::Debug`] are left out.
    pub fn publish_log(&self, lines: impl IntoIterator<Item = (LogType, String)>) {
        let lines: Arc<[_]> = lines.into_iter().collect();
        ask(&self.desk.mailboxes[..1], move |engine| {
            lines.iter().for_each(|(log_type, line)| engine.publish_log(*log_type, line));
        });
    }

    /// Returns once each worker has shown that it is not stuck, which is what a watchdog asks.
    pub fn wait_for_workers(&self) {
        ask(&self.desk.mailboxes, |_| ());
    }

    /// The filter and the client id of every subscription, sorted.
    pub fn subscriptions(&self) -> Vec<(String, String)> {
        let parts = ask(&self.desk.mailboxes, |engine| engine.subscriptions());
        let mut all: Vec<_> = parts.into_iter().flatten().collect();
        all.sort_unstable();
        all
    }
}

/// The answers of those workers that are running, in any order.
fn ask<T: Send + 'static>(
    workers: &[Weak<Mailbox>],
    question: impl FnOnce(&mut Engine) -> T + Clone + Send + 'static,
) -> Vec<T> {
    let (sender, answers) = mpsc::channel();
    for worker in workers.iter().filter_map(Weak::upgrade) {
        let (question, sender) = (question.clone(), sender.clone());
        // The receiver outlives every sender.
        let errand = move |engine: &mut Engine| _ = sender.send(question(engine));
        worker.send_errand(errand);
    }
    drop(sender);
    answers.into_iter().collect()
}
