//! Disconnecting, and the end of the client.

use std::time::Duration;

use dunlin_codec::{self as codec, Packet, Properties, ReasonCode, Version};

use super::{Phase, Session};
use crate::properties::{PropertyList, find};
use crate::{Disconnect, Error, Event};

#[derive(Default)]
pub(super) struct Ending {
    wish: Option<Disconnect>,
    is_overdue: bool,
    /// Messages at QoS 0 that a connection took with it after the wish.
    unwritten: usize,
    pub(super) left_messages: bool,
    ended: Option<Error>,
}

impl Ending {
    pub(super) fn count_unwritten(&mut self, messages: usize) {
        self.unwritten += if self.wish.is_some() { messages } else { 0 };
    }
}

impl Session {
    /// The first wish stands.
    pub(crate) fn disconnect(&mut self, wish: Disconnect) -> Result<(), Error> {
        let expiry_secs = find!(wish.properties.get(), SessionExpiryInterval);
        if expiry_secs.is_some_and(|secs| secs > 0) && self.config.session_expiry_secs() == 0 {
            return Err(Error::invalid("a session that began with no expiry cannot be given one"));
        }
        self.ending.wish.get_or_insert(wish);
        (self.signals.driver, self.signals.status, self.signals.progress) = (true, true, true);
        Ok(())
    }

    #[inline]
    pub(super) fn is_closing(&self) -> bool {
        self.ending.wish.is_some()
    }

    #[inline]
    pub(super) fn check_open(&self) -> Result<(), Error> {
        match &self.ending.ended {
            Some(error) => Err(error.clone()),
            None if self.is_closing() => Err(Error::Closed),
            None => Ok(()),
        }
    }

    /// How long the flushing may take, once a disconnect was asked for.
    pub(crate) fn time_to_disconnect(&self) -> Option<Duration> {
        self.ending.wish.as_ref().map(|wish| wish.within)
    }

    pub(crate) fn handle_disconnect_deadline(&mut self) {
        self.ending.is_overdue = true;
        (self.signals.driver, self.signals.status) = (true, true);
    }

    /// Whether a disconnect has nothing more to wait for.
    pub(crate) fn is_done(&self) -> bool {
        self.is_closing() && (self.ending.is_overdue || self.undelivered() == 0)
    }

    /// Whether the connection is to be closed once the output is written.
    /// [MQTT-3.14.4-1] [MQTT5-3.14.4-2]
    pub(crate) fn is_leaving(&self) -> bool {
        self.phase == Phase::Leaving
    }

    pub(crate) fn has_left(&self) -> bool {
        self.is_leaving() && self.output.is_empty()
    }

    pub(super) fn undelivered(&self) -> usize {
        self.outbox.queued() + self.outbox.in_flight()
    }

    /// What a disconnect comes to, if it ends now.
    pub(crate) fn verdict(&self) -> Error {
        match self.undelivered() + self.ending.unwritten {
            0 => Error::Closed,
            messages => Error::Undelivered(messages),
        }
    }

    pub(super) fn leave_if_done(&mut self) {
        let Some(wish) = self.ending.wish.as_ref().filter(|_| self.is_done()) else { return };
        self.phase = Phase::Leaving;
        let reason = wish.reason;
        if self.output.version != Version::V5 && reason != ReasonCode::NORMAL_DISCONNECTION {
            return;
        }
        // What is only for people gives way to the server's limit. [MQTT5-3.14.2-3] [MQTT5-3.14.2-4]
        let mut essential = PropertyList::default();
        if let Some(secs) = find!(wish.properties.get(), SessionExpiryInterval) {
            essential.push(codec::Property::SessionExpiryInterval(secs));
        }
        let packets = [wish.properties.get(), essential.get(), Properties::EMPTY]
            .map(|properties| Packet::Disconnect(codec::Disconnect { reason, properties }));
        if let Some(packet) = packets.iter().find(|packet| self.limits.check_size(packet).is_ok()) {
            self.output.send(packet);
        }
    }

    /// Gives up the connection over a failure, so that the will is published.
    pub(super) fn leave_with(&mut self, reason: ReasonCode) {
        if self.output.version == Version::V5 && self.phase != Phase::Leaving {
            let packet = codec::Disconnect { reason, properties: Properties::EMPTY };
            // Only a code that DISCONNECT has no place for can fail, and closing says enough.
            let _ = self.output.try_send(&Packet::Disconnect(packet));
        }
        self.phase = Phase::Leaving;
    }

    /// Fails all that waits, and all that is asked from now on. The store keeps what it has.
    pub(crate) fn end(&mut self, error: Error) {
        if self.ending.ended.is_some() {
            return;
        }
        self.handle_close(&error);
        self.ending.left_messages = self.undelivered() > 0;
        self.outbox.resend.clear();
        let mut slots: Vec<_> =
            self.outbox.flights.drain().map(|(_, flight)| flight.slot()).collect();
        while let Some(message) = self.outbox.pop() {
            slots.push(message.slot);
        }
        slots.extend(self.requests.abort());
        for slot in slots {
            self.slots.complete(slot, Err(error.clone()), &mut self.signals);
        }
        self.streams.wake_all(&mut self.signals);
        self.responses.wake_all(&mut self.signals);
        self.ending.ended = Some(error.clone());
        self.emit(Event::Closed(error));
        self.events = None;
    }

    pub(crate) fn ended(&self) -> Option<&Error> {
        self.ending.ended.as_ref()
    }
}
