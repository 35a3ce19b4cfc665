//! The packets that pass through the session to and from a [`Relay`](crate::Relay).

use std::mem;

use dunlin_codec::{self as codec, Packet, PacketId, PropertiesBuf, Property, QoS, Version};
use foldhash::HashSet;

use super::input::Violation;
use super::outbox::Flight;
use super::{Phase, Session};
use crate::Error;
use crate::error::check_packet;

/// Reading stops once this much waits for the relay.
const FULL_INBOX_BYTES: usize = 256 * 1024;

pub(super) struct Relaying {
    /// Packets in the encoding of 5.0, which has room for those of every version.
    inbox: Vec<u8>,
    /// The identifiers of the relay's unfinished exchanges.
    in_use: HashSet<PacketId>,
    properties: PropertiesBuf,
}

impl Relaying {
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.inbox.len() >= FULL_INBOX_BYTES
    }

    /// Once it has half of all identifiers, the client must be left some at the risk of a clash.
    #[inline]
    pub(super) fn uses(&self, packet_id: PacketId) -> bool {
        self.in_use.contains(&packet_id) && self.in_use.len() <= usize::from(u16::MAX / 2)
    }
}

impl Session {
    pub(crate) fn start_relaying(&mut self, in_use: impl Iterator<Item = PacketId>) {
        let (inbox, properties) = Default::default();
        self.relaying = Some(Box::new(Relaying { inbox, in_use: in_use.collect(), properties }));
    }

    /// `None` means that it has to wait.
    pub(crate) fn send_relayed(&mut self, packet: &Packet<'_>) -> Option<Result<(), Error>> {
        if let Err(error) = self.check_open() {
            return Some(Err(error));
        }
        let own_id = match packet {
            _ if self.phase != Phase::Online => return None,
            Packet::Publish(_) if self.output.is_full() => return None,
            Packet::Publish(publish) => publish.packet_id,
            Packet::PubAck(_) | Packet::PubRec(_) | Packet::PubRel(_) | Packet::PubComp(_) => None,
            _ => return Some(Err(Error::invalid("a relay sends only messages and their answers"))),
        };
        let has_own_messages = self.undelivered() > 0;
        if own_id.is_some_and(|packet_id| has_own_messages || self.requests.uses(packet_id)) {
            return None;
        }
        let sent = match packet {
            Packet::Publish(publish) => self.send_relayed_publish(publish),
            _ => self.output.try_send(packet).inspect(|()| self.output.count_reply()),
        };
        self.relaying.as_mut()?.in_use.extend(own_id.filter(|_| sent.is_ok()));
        Some(sent)
    }

    fn send_relayed_publish(&mut self, publish: &codec::Publish<'_>) -> Result<(), Error> {
        self.limits.check_publish(publish, self.output.version)?;
        let aliases = &mut self.outbox.aliases;
        let takes_alias = aliases.are_in_use() && self.limits.has_room_to_spare(publish);
        if takes_alias {
            // A packet that fails to encode must not have been given an alias.
            check_packet(Packet::Publish(codec::Publish { payload: &[], ..*publish }))?;
        }
        let publish = if takes_alias { aliases.apply(*publish) } else { *publish };
        self.output.try_send(&Packet::Publish(publish))
    }

    /// Swaps the packets that wait into `buffer`. `None` means that there are none yet.
    pub(crate) fn take_relayed(&mut self, buffer: &mut Vec<u8>) -> Option<Result<(), Error>> {
        let relaying = self.relaying.as_mut()?;
        if relaying.inbox.is_empty() {
            return self.ended().cloned().map(Err);
        }
        self.signals.driver |= relaying.is_full();
        buffer.clear();
        buffer.shrink_to(2 * FULL_INBOX_BYTES);
        mem::swap(&mut relaying.inbox, buffer);
        Some(Ok(()))
    }

    /// Passes a packet on to the relay, and returns `false` if it is the client's own.
    pub(super) fn divert(&mut self, packet: &Packet<'_>) -> Result<bool, Violation> {
        let Some(relaying) = &mut self.relaying else { return Ok(false) };
        // One of the client's own may free an identifier that the relay waits for.
        self.signals.progress = true;
        let Relaying { inbox, in_use, properties } = &mut **relaying;
        let packet = match *packet {
            Packet::Publish(publish) => {
                let topic = self.input.aliases.resolve(&publish, self.config.incoming_aliases)?;
                properties.clear();
                for property in publish.properties.iter() {
                    if !matches!(property, Property::TopicAlias(_)) {
                        properties.push(property).expect("what was decoded can be encoded");
                    }
                }
                let properties = properties.as_properties();
                Packet::Publish(codec::Publish { topic: Some(topic), properties, ..publish })
            }
            // An oversized message is answered by the client.
            Packet::PubRel(ack) if !self.acks.received.contains(&ack.packet_id) => *packet,
            Packet::PubAck(ack) | Packet::PubRec(ack) | Packet::PubComp(ack)
                if !self
                    .outbox
                    .flights
                    .get(&ack.packet_id)
                    .is_some_and(|own| answers(packet, own)) =>
            {
                if !matches!(packet, Packet::PubRec(_)) || ack.reason.is_error() {
                    in_use.remove(&ack.packet_id);
                }
                *packet
            }
            _ => return Ok(false),
        };
        let unfit = |_| Violation::new("a packet that MQTT 5.0 cannot carry");
        packet.encode(Version::V5, inbox).map_err(unfit)?;
        Ok(true)
    }
}

/// A server may also answer what the relay's session sent long ago under the same identifier.
fn answers(packet: &Packet<'_>, flight: &Flight) -> bool {
    let is_at_least_once = matches!(flight, Flight::Published(one) if one.qos == QoS::AtLeastOnce);
    is_at_least_once == matches!(packet, Packet::PubAck(_))
}
