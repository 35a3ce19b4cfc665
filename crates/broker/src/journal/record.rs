//! The changes that a worker reports, as they are written to disk.
//!
//! These types are format 1 of the store, in postcard's encoding. Reordering a variant or a field
//! changes the format. Times are milliseconds on the broker's own time line, which never steps and
//! goes on across restarts.

use std::borrow::Cow;

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

/// One life of a session. A client id that starts afresh gets a new one.
pub(crate) type Incarnation = u64;

/// Names a message, or a delivery within its session. Ids rise with time, across restarts too.
/// So a queue in the order of its ids is in each publisher's order, and of two retained messages
/// the one with the higher id is the later.
pub(crate) type Id = u64;

/// A record that names a session which is not there, or a delivery which is not, changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Record<'a> {
    /// Changes nothing itself. The `Queued` and `Retained` records that follow it in the same
    /// batch, up to the next `Message`, are about it.
    Message {
        id: Id,
        #[serde(borrow)]
        message: Message<'a>,
    },
    /// Adds a delivery to a session. This alone may come from another worker than the session's.
    Queued {
        session: Incarnation,
        id: Id,
        terms: Terms<'a>,
    },
    /// The delivery is in flight under this packet identifier.
    Sent {
        session: Incarnation,
        id: Id,
        packet_id: u16,
    },
    /// PUBREC has come: the delivery stays in flight, and its message is needed no more.
    Released {
        session: Incarnation,
        id: Id,
    },
    /// The delivery was acknowledged or dropped, be it in flight or not.
    Done {
        session: Incarnation,
        id: Id,
    },
    /// A QoS 2 message from the client has been routed.
    Received {
        session: Incarnation,
        packet_id: u16,
    },
    /// Its PUBREL has come.
    Completed {
        session: Incarnation,
        packet_id: u16,
    },
    /// The message becomes its topic's retained one, or with an empty payload deletes that, unless
    /// a higher id has done either. Workers' batches may reach the log out of that order, but no
    /// `Retained` whose message has an id below `settled_below` comes after this one.
    Retained {
        publisher: Identity<'a>,
        settled_below: Id,
    },
    /// Creates a session, or replaces this part of it.
    Session {
        session: Incarnation,
        state: SessionState<'a>,
    },
    /// Deletes a session with all that it has.
    Ended {
        session: Incarnation,
    },
    /// Adds a subscription, or replaces the one with the same filter.
    Subscribed {
        session: Incarnation,
        subscription: Subscription<'a>,
    },
    Unsubscribed {
        session: Incarnation,
        filter: &'a str,
    },
    /// Adds a replay of retained messages, or replaces the one with the same id.
    Replay {
        session: Incarnation,
        replay: Replay<'a>,
    },
    ReplayDone {
        session: Incarnation,
        id: Id,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Message<'a> {
    #[serde(with = "serde_bytes")]
    pub(crate) topic: &'a [u8],
    /// The 5.0 properties that receivers get unaltered, in wire form and without their length.
    #[serde(with = "serde_bytes")]
    pub(crate) properties: &'a [u8],
    #[serde(with = "serde_bytes")]
    pub(crate) payload: &'a [u8],
    pub(crate) qos: u8,
    pub(crate) retain: bool,
    pub(crate) expires_at: Option<u64>,
}

impl Message<'_> {
    /// The bytes of its three parts.
    pub(crate) fn content_bytes(&self) -> usize {
        self.topic.len() + self.properties.len() + self.payload.len()
    }
}

/// How one session receives a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Terms<'a> {
    pub(crate) qos: u8,
    pub(crate) retain: bool,
    pub(crate) identifiers: Cow<'a, [u32]>,
    /// The whole filter of the shared subscription that it came through.
    pub(crate) group: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity<'a> {
    pub(crate) client_id: &'a str,
    pub(crate) username: Option<&'a str>,
    /// `port 1883`, `path /run/mqtt.sock`, or empty if there was none.
    pub(crate) listener: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SessionState<'a> {
    #[serde(borrow)]
    pub(crate) identity: Identity<'a>,
    /// `u32::MAX` is never. A session with 0 is stored for the sake of its will.
    pub(crate) expiry_secs: u32,
    /// `None` while it is connected, or if it never expires.
    pub(crate) expires_at: Option<u64>,
    pub(crate) will: Option<Will<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Will<'a> {
    #[serde(borrow)]
    pub(crate) message: Message<'a>,
    pub(crate) lifetime_secs: Option<u32>,
    pub(crate) delay_secs: u32,
    /// `None` until its delay has begun.
    pub(crate) due_at: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Subscription<'a> {
    /// With `$share/NAME/`, if it is shared.
    pub(crate) filter: &'a str,
    /// The options byte of a 5.0 SUBSCRIBE.
    pub(crate) options: u8,
    /// The Subscription Identifier, or 0.
    pub(crate) identifier: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replay<'a> {
    /// Its place among the session's deliveries. It sends only retained messages with lower ids.
    pub(crate) id: Id,
    #[serde(borrow)]
    pub(crate) subscription: Subscription<'a>,
    /// No topic before this is still to be sent.
    #[serde(with = "serde_bytes")]
    pub(crate) next_topic: &'a [u8],
}

/// One message for one session, as the store gives it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Delivery<'a> {
    pub(crate) id: Id,
    #[serde(borrow)]
    pub(crate) terms: Terms<'a>,
    pub(crate) message: Message<'a>,
}

/// Appends the encoding of `value`.
#[inline]
pub(crate) fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::serialize_with_flavor(value, Append(out)).expect("a vector takes any bytes");
}

/// The values that were appended one after another to make `bytes`. It ends after an error.
pub(crate) fn decode_all<'a, T: Deserialize<'a>>(
    mut bytes: &'a [u8],
) -> impl Iterator<Item = postcard::Result<T>> {
    std::iter::from_fn(move || {
        let input = Some(std::mem::take(&mut bytes)).filter(|input| !input.is_empty())?;
        Some(postcard::take_from_bytes(input).map(|(value, rest)| {
            bytes = rest;
            value
        }))
    })
}

struct Append<'a>(&'a mut Vec<u8>);

impl Flavor for Append<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most are numbers, for which a call to copy costs more than the copying.
        match *bytes {
            [a] => self.0.push(a),
            [a, b] => self.0.extend_from_slice(&[a, b]),
            [a, b, c] => self.0.extend_from_slice(&[a, b, c]),
            [a, b, c, d] => self.0.extend_from_slice(&[a, b, c, d]),
            [a, b, c, d, e] => self.0.extend_from_slice(&[a, b, c, d, e]),
            [a, b, c, d, e, f] => self.0.extend_from_slice(&[a, b, c, d, e, f]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
