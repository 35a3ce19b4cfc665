//! Reads the retained messages from outside the workers, holding their lock no longer than a replay.

use std::ops::ControlFlow;

use crate::bounds::{FEED_BYTES, PREVIEW_BYTES};
use crate::engine::observe::Sighting;
use crate::engine::routing::{Cursor, Progress};
use crate::engine::shared::Shared;
use crate::engine::time::Millis;

impl Shared {
    pub(crate) fn retained_message(&self, topic: &str, now: Millis) -> Option<Sighting> {
        let retained = self.retained.read();
        let found = retained.get(topic.as_bytes())?;
        let (message, publisher) = (found.message.clone(), found.publisher.clone());
        drop(retained);
        let view = message.view();
        (view.expires_at > now).then(|| Sighting::of(&view, Some(&publisher), now, usize::MAX))
    }

    /// Those that match `filter`, by topic: from `first` on, but without the first `skipped`. Also
    /// returns the topic of the next one, if there are more than `limit` or than fit in a page.
    pub(crate) async fn retained_messages(
        &self,
        filter: &str,
        (first, mut skipped): (&[u8], usize),
        limit: usize,
        now: Millis,
    ) -> (Vec<Sighting>, Option<Vec<u8>>) {
        let mut cursor = Cursor::new(filter, u64::MAX);
        cursor.next = first.max(&cursor.next).to_vec();
        let (mut found, mut bytes) = (Vec::new(), 0);
        loop {
            let progress = self.retained.read().replay(&mut cursor, now, &mut 0, |retained| {
                if skipped > 0 {
                    skipped -= 1;
                } else if found.len() == limit || bytes >= 4 * FEED_BYTES {
                    return ControlFlow::Break(());
                } else {
                    let view = retained.message.view();
                    let one = Sighting::of(&view, Some(&retained.publisher), now, PREVIEW_BYTES);
                    bytes += one.held_bytes();
                    found.push(one);
                }
                ControlFlow::Continue(())
            });
            match progress {
                Progress::Finished => return (found, None),
                Progress::Refused => return (found, Some(cursor.next)),
                Progress::Interrupted => tokio::task::yield_now().await,
            }
        }
    }
}
