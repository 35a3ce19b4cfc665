//! Every message that is dropped is counted for its client and its cause, and reported.

use tracing::warn;

use super::{Clients, SessionSlot};
use crate::bounds::{DROP_REPORT_MS, LOG_WORK, LOGGED_CHARS, TURN_WORK};
use crate::config::Limits;
use crate::engine::message::MessageView;
use crate::engine::statistics::Count;
use crate::engine::time::{Millis, Timer};
use crate::engine::trace;
use crate::journal::record::Id;
use crate::printable::Printable;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DropCause {
    QueuedMessages,
    QueuedBytes,
    StoredBytes,
    Storage,
    Memory,
    Expired,
    ClientPacketSize,
    SessionExpired,
    LeftOnDisk,
    PayloadSize,
    RetainedBytes,
    ReservedTopic,
    WriteDenied,
    ReadDenied,
    WillDenied,
    Unread,
    Operator,
    Moved,
}

impl DropCause {
    pub(in crate::engine) const ALL: [Self; 18] = [
        Self::QueuedMessages,
        Self::QueuedBytes,
        Self::StoredBytes,
        Self::Storage,
        Self::Memory,
        Self::Expired,
        Self::ClientPacketSize,
        Self::SessionExpired,
        Self::LeftOnDisk,
        Self::PayloadSize,
        Self::RetainedBytes,
        Self::ReservedTopic,
        Self::WriteDenied,
        Self::ReadDenied,
        Self::WillDenied,
        Self::Unread,
        Self::Operator,
        Self::Moved,
    ];

    /// For the API and the metrics, and so kept for good.
    #[cfg(feature = "console")]
    pub(in crate::engine) fn name(self) -> &'static str {
        match self {
            Self::QueuedMessages => "max_queued_messages",
            Self::QueuedBytes => "max_queued_bytes",
            Self::StoredBytes => "stored_queue_full",
            Self::Storage => "store_full",
            Self::Memory => "memory_limit",
            Self::Expired => "message_expired",
            Self::ClientPacketSize => "maximum_packet_size",
            Self::SessionExpired => "session_expired",
            Self::LeftOnDisk => "left_on_disk",
            Self::PayloadSize => "message_size_limit",
            Self::RetainedBytes => "max_retained_bytes",
            Self::ReservedTopic => "reserved_topic",
            Self::WriteDenied => "publish_denied",
            Self::ReadDenied => "read_denied",
            Self::WillDenied => "will_denied",
            Self::Unread => "closed_while_paced",
            Self::Operator => "operator",
            Self::Moved => "session_moved",
        }
    }

    /// Whether it is counted for the publisher, and not for a receiver.
    fn is_inbound(self) -> bool {
        matches!(
            self,
            Self::Storage
                | Self::PayloadSize
                | Self::RetainedBytes
                | Self::ReservedTopic
                | Self::WriteDenied
                | Self::WillDenied
                | Self::Unread
        )
    }

    /// Says why, and names the option that would change it.
    pub(in crate::engine) fn explain(self, limits: &Limits) -> String {
        match self {
            Self::QueuedMessages => {
                format!("its queue has reached max_queued_messages {}", limits.max_queued_messages)
            }
            Self::QueuedBytes => {
                format!("its queue has reached max_queued_bytes {}", limits.max_queued_bytes)
            }
            Self::StoredBytes => format!(
                "its queue has reached what one session may store (a quarter of {}, or \
                 max_queued_bytes)",
                limits.quota_option
            ),
            Self::Storage => format!(
                "the store has reached {} or the disk is full, so what needs the disk is refused",
                limits.quota_option
            ),
            Self::Memory => format!(
                "the broker has reached memory_limit {} and this client holds the most",
                limits.memory_bytes
            ),
            Self::Expired => "they expired while waiting (their Message Expiry Interval or \
                              default_message_expiry)"
                .into(),
            Self::ClientPacketSize => {
                "they exceed the Maximum Packet Size that it asked for".into()
            }
            Self::SessionExpired => "its session expired (its Session Expiry Interval or \
                                     persistent_client_expiration)"
                .into(),
            Self::LeftOnDisk => "its session ended while they were on disk only, so its shared \
                                 subscriptions could not take them back"
                .into(),
            Self::PayloadSize => {
                format!("the payload exceeds message_size_limit {}", limits.max_payload_bytes)
            }
            Self::RetainedBytes => format!(
                "retained messages have reached max_retained_bytes {}, so these are not retained",
                limits.max_retained_bytes
            ),
            Self::ReservedTopic => "topics under $SYS and $share belong to the broker".into(),
            Self::WriteDenied => "it is not authorised to publish to that topic".into(),
            Self::ReadDenied => {
                "they were meant for it, but it is not authorised to read them".into()
            }
            Self::WillDenied => {
                "it is not authorised to publish its will, which is discarded".into()
            }
            Self::Unread => "its connection was closed while they waited for max_message_rate or \
                             max_byte_rate"
                .into(),
            Self::Moved => {
                "its session moved to another node while they waited at QoS 0 (queue_qos0_messages)"
                    .into()
            }
            Self::Operator => "an operator purged its queue or deleted its session".into(),
        }
    }
}

#[derive(Debug)]
pub(in crate::engine) struct Drops {
    pub(super) counts: [u64; DropCause::ALL.len()],
    /// A bit for each cause whose count has grown since it was logged.
    unreported: u32,
    /// The size of the last payload that was over `message_size_limit`.
    refused_payload_bytes: usize,
    /// The start of the last topic that it was not allowed to publish to.
    denied_topic: Vec<u8>,
    /// The number and the bytes of messages that were admitted over a limit, while the oldest were
    /// on disk only. As much is dropped once those have been read.
    pub(super) owed: (u64, u64),
    /// Set while a purge reads the queue: the id below which stored messages go.
    pub(super) purged_below: Option<Id>,
    /// While this runs, further drops for a cause that has been reported are only counted.
    timer: Millis,
}

impl Default for Drops {
    fn default() -> Self {
        Self {
            counts: [0; _],
            unreported: 0,
            refused_payload_bytes: 0,
            owed: (0, 0),
            purged_below: None,
            denied_topic: Vec::new(),
            timer: Millis::NEVER,
        }
    }
}

#[cfg(test)]
impl Drops {
    pub(in crate::engine) fn has_unreported(&self) -> bool {
        self.unreported != 0
    }
}

impl Clients {
    #[cold]
    pub(in crate::engine) fn count_refusal(
        &mut self,
        slot: SessionSlot,
        cause: DropCause,
        view: &MessageView<'_>,
    ) {
        if self.is_tracing && matches!(cause, DropCause::WriteDenied | DropCause::ReservedTopic) {
            trace::denied_publish(&self.sessions[slot].identity.client_id, view);
        }
        let drops = self.sessions[slot].drops.get_or_insert_default();
        match cause {
            DropCause::PayloadSize => drops.refused_payload_bytes = view.payload.len(),
            DropCause::WriteDenied => view.topic[..view.topic.len().min(LOGGED_CHARS + 1)]
                .clone_into(&mut drops.denied_topic),
            _ => {}
        }
        self.count_drops(slot, cause, 1);
    }

    #[cold]
    pub(in crate::engine) fn count_drops(
        &mut self,
        slot: SessionSlot,
        cause: DropCause,
        count: u64,
    ) {
        if count == 0 {
            return;
        }
        let drops = self.sessions[slot].drops.get_or_insert_default();
        let is_first = drops.counts[cause as usize] == 0;
        drops.counts[cause as usize] += count;
        drops.unreported |= 1 << cause as u32;
        self.dropped[cause as usize] += count;
        self.counts.add(Count::PublishesDropped, if cause.is_inbound() { 0 } else { count });
        if drops.timer != Millis::NEVER && !is_first {
            return;
        }
        if self.buffers.work <= TURN_WORK {
            return self.report_drops(slot);
        }
        // One message can cause a line for each of a fleet, and timers are served a few at a time.
        self.timers.set(Timer::DropReport(slot), &mut drops.timer, self.now);
    }

    /// Logs the drops that have not been logged, and stays quiet for a while if there were any.
    pub(in crate::engine) fn report_drops(&mut self, slot: SessionSlot) {
        let session = &mut self.sessions[slot];
        let Some(drops) = &mut session.drops else { return };
        let client = Printable(&*session.identity.client_id);
        let mut due = Millis::NEVER;
        let unreported = std::mem::take(&mut drops.unreported);
        for cause in DropCause::ALL.into_iter().filter(|&one| unreported & 1 << one as u32 != 0) {
            let count = drops.counts[cause as usize];
            self.buffers.work += LOG_WORK;
            let direction = if cause.is_inbound() { "Incoming" } else { "Outgoing" };
            let mut why = cause.explain(&self.limits);
            if cause == DropCause::PayloadSize {
                why += &format!(" (the last had {} bytes)", drops.refused_payload_bytes);
            } else if cause == DropCause::WriteDenied {
                why += &format!(" (the last was '{}')", Printable(&drops.denied_topic));
            }
            warn!(
                "{direction} messages are being dropped for client {client}: {why}; {count} so far."
            );
            due = self.now.plus_ms(DROP_REPORT_MS);
        }
        self.timers.set(Timer::DropReport(slot), &mut drops.timer, due);
    }

    /// The last report, when a session ends.
    pub(in crate::engine) fn finish_drops(&mut self, slot: SessionSlot) {
        self.report_drops(slot);
        if let Some(drops) = &mut self.sessions[slot].drops {
            self.timers.cancel(Timer::DropReport(slot), &mut drops.timer);
        }
    }
}
