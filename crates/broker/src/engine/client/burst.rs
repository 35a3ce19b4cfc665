//! Small QoS 0 messages in a row, for the same many receivers.
//!
//! Visiting a receiver costs more than copying a message. So these are collected and encoded once,
//! and each receiver that needs nothing of its own gets them all in one copy. Any other delivery,
//! and the end of the input or batch that brought them, sends them off first, which keeps the order.

use std::mem;

use dunlin_codec::{QoS, Version};

use super::Clients;
use super::encode::Transmission;
use crate::bounds::{
    BURST_BYTES, BURST_MESSAGE_BYTES, BURST_RECEIVERS, DELIVERY_WORK, LARGE_MESSAGE_BYTES,
};
use crate::engine::message::{MessageView, Publication};
use crate::engine::routing::{Identifiers, Parcel, Subscriber, Terms, by_session};

#[derive(Debug, Default)]
pub(in crate::engine) struct Burst {
    /// Whether somebody has promised to call [`Clients::close_burst`].
    is_open: bool,
    subscribers: Vec<Subscriber>,
    origin: u64,
    /// The messages in their flat form, and where each ends.
    flat: Vec<u8>,
    ends: Vec<usize>,
    payload_bytes: u64,
    /// The messages as packets before 5.0 and in 5.0, once a receiver has needed them.
    packets: [Vec<u8>; 2],
    /// The subscribers that cannot take those.
    others: Vec<Subscriber>,
}

impl Burst {
    fn publications(&self) -> impl Iterator<Item = Publication<'_>> {
        let mut start = 0;
        self.ends.iter().map(move |&end| {
            let view = MessageView::from_flat(&self.flat[mem::replace(&mut start, end)..end]);
            let mut publication = Publication::new(view.expect("it is made from views"));
            publication.origin = self.origin;
            publication
        })
    }
}

impl Clients {
    #[inline(always)]
    pub(in crate::engine) fn open_burst(&mut self) {
        self.burst.is_open = true;
    }

    #[inline(always)]
    pub(in crate::engine) fn close_burst(&mut self) {
        self.burst.is_open = false;
        self.flush_burst();
    }

    /// Returns whether the message has become part of a burst. If not, none is ahead of it.
    #[inline(always)]
    pub(super) fn joins_burst(
        &mut self,
        publication: &Publication<'_>,
        parcel: Parcel<'_>,
    ) -> bool {
        if parcel.subscribers.len() >= BURST_RECEIVERS && self.suits_burst(publication, parcel) {
            self.add_to_burst(publication, parcel.subscribers);
            return true;
        }
        self.flush_burst();
        false
    }

    fn suits_burst(&self, publication: &Publication<'_>, parcel: Parcel<'_>) -> bool {
        let view = &publication.view;
        self.burst.is_open
            && (view.qos == QoS::AtMostOnce
                && !view.retain
                && view.flat_len() <= BURST_MESSAGE_BYTES)
            && (parcel.stored_as == Terms::NOT_STORED && !publication.awaits_journal)
            && !(self.upgrade_outgoing_qos || self.is_tracing)
    }

    #[inline(never)]
    fn add_to_burst(&mut self, publication: &Publication<'_>, subscribers: &[Subscriber]) {
        let (burst, view) = (&self.burst, &publication.view);
        let goes_on = !burst.ends.is_empty()
            && burst.flat.len() < BURST_BYTES
            && burst.origin == publication.origin
            && burst.subscribers == subscribers;
        if !goes_on {
            self.flush_burst();
            subscribers.clone_into(&mut self.burst.subscribers);
            self.burst.origin = publication.origin;
        }
        view.write_flat(&mut self.burst.flat);
        self.burst.ends.push(self.burst.flat.len());
        self.burst.payload_bytes += view.payload.len() as u64;
        self.buffers.work += subscribers.len() * (DELIVERY_WORK + view.content_bytes());
    }

    #[inline(always)]
    pub(in crate::engine) fn flush_burst(&mut self) {
        if !self.burst.ends.is_empty() {
            std::hint::cold_path();
            self.send_burst();
        }
    }

    #[inline(never)]
    fn send_burst(&mut self) {
        let mut burst = mem::take(&mut self.burst);
        let mut packets = mem::take(&mut burst.packets);
        for matches in by_session(&burst.subscribers) {
            if !self.copy_burst(&burst, matches, &mut packets) {
                burst.others.extend_from_slice(matches);
            }
        }
        if !burst.others.is_empty() {
            burst
                .publications()
                .for_each(|mut one| self.deliver_each(&mut one, Parcel::of(&burst.others)));
        }
        packets.iter_mut().for_each(Vec::clear);
        burst.others.clear();
        burst.flat.clear();
        burst.ends.clear();
        self.burst = Burst { packets, payload_bytes: 0, ..burst };
    }

    /// Returns whether this session could take the packets that every plain receiver gets.
    #[inline(always)]
    fn copy_burst(
        &mut self,
        burst: &Burst,
        matches: &[Subscriber],
        packets: &mut [Vec<u8>; 2],
    ) -> bool {
        let key = matches[0].session;
        let is_plain = |one: &Subscriber| one.identifier == 0 && !one.options.no_local;
        let Some((sender, queue)) = self.sender(key.slot) else { return false };
        let can_copy = matches.iter().all(is_plain)
            && sender.is_free(key, queue)
            && sender.connection.topics.is_none()
            && sender.connection.max_packet_bytes() >= LARGE_MESSAGE_BYTES;
        if !can_copy {
            return false;
        }
        let (connection, buffers) = (sender.connection, sender.buffers);
        let packets = &mut packets[usize::from(connection.version == Version::V5)];
        if packets.is_empty() {
            let start = connection.output(buffers).bytes.len();
            let terms = Terms::new(QoS::AtMostOnce, false, Identifiers::None);
            let transmission = Transmission { packet_id: None, dup: false, now: sender.now };
            for mut publication in burst.publications() {
                let sent = connection.send_publish(&mut publication, &terms, transmission, buffers);
                sent.expect("a plain receiver takes any small message");
            }
            packets.extend_from_slice(&connection.output(buffers).bytes[start..]);
        } else {
            connection.output(buffers).bytes.extend_from_slice(packets);
        }
        self.counts.add_sent(burst.ends.len() as u64, burst.payload_bytes);
        true
    }
}
