//! How to end a client.

use std::time::Duration;

use dunlin_codec::{self as codec, Packet, Properties, Property, ReasonCode};

use crate::Error;
use crate::error::check_packet;
use crate::properties::PropertyList;

/// Long enough to flush a full queue over a poor link, and short enough for a service manager.
const DEFAULT_DEADLINE: Duration = Duration::from_secs(10);

/// The deadline and the DISCONNECT packet of [`Client::disconnect_with`](crate::Client).
#[derive(Clone, Debug)]
#[must_use]
pub struct Disconnect {
    pub(crate) within: Duration,
    pub(crate) reason: ReasonCode,
    pub(crate) properties: PropertyList,
}

impl Disconnect {
    /// A normal disconnection, which discards the will, after at most ten seconds of flushing.
    pub fn new() -> Self {
        Self {
            within: DEFAULT_DEADLINE,
            reason: ReasonCode::NORMAL_DISCONNECTION,
            properties: PropertyList::default(),
        }
    }

    /// Sets how long queued messages may take to be sent and acknowledged.
    pub fn within(mut self, deadline: Duration) -> Self {
        self.within = deadline;
        self
    }

    /// Sets the reason code. With any but the normal one, the server publishes the will. 3.x has no
    /// code to send, so there the connection is then closed without a DISCONNECT, to the same effect.
    pub fn reason(mut self, reason: ReasonCode) -> Self {
        self.reason = reason;
        self
    }

    /// Adds a 5.0 property, such as a new Session Expiry Interval.
    pub fn property(mut self, property: Property<'_>) -> Self {
        self.properties.push(property);
        self
    }

    /// Adds several 5.0 properties.
    pub fn properties(self, properties: Properties<'_>) -> Self {
        properties.iter().fold(self, Self::property)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let packet =
            codec::Disconnect { reason: self.reason, properties: self.properties.checked()? };
        check_packet(Packet::Disconnect(packet))
    }
}

impl Default for Disconnect {
    fn default() -> Self {
        Self::new()
    }
}
