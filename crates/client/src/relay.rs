//! A client whose messages belong to a session that is kept elsewhere.

use std::sync::Arc;
use std::{fmt, iter};

use dunlin_codec::{FixedHeader, Packet, Version};

use crate::Error;
use crate::shared::Shared;

/// The PUBLISH, PUBACK, PUBREC, PUBREL and PUBCOMP packets of a client, as they are.
///
/// It is no part of this crate's API. It serves the bridges of `dunlin-broker`, whose queue and
/// packet identifiers are in the broker's store and must not have a second copy. The client
/// connects, pings, subscribes and applies Topic Aliases. The caller numbers, acknowledges and
/// resends, and keeps within the server's Receive Maximum.
///
/// Every message that arrives comes here, and none to a [`Subscription`](crate::Subscription).
/// What the client itself publishes goes first, under identifiers that the caller is not using.
pub struct Relay(pub(crate) Arc<Shared>);

impl Relay {
    /// Queues a packet for the connection. A PUBLISH waits while the network is behind. Cancel-safe:
    /// if the future is dropped, the packet was not queued.
    ///
    /// # Errors
    ///
    /// The packet is invalid or of another type, it is [beyond the server's
    /// limits](Error::Unsupported), or the client has ended.
    pub async fn send(&self, packet: &Packet<'_>) -> Result<(), Error> {
        self.0.until(&self.0.progress, |session| session.send_relayed(packet)).await
    }

    /// Waits for packets, and returns all that have arrived, with their topics in full. They borrow
    /// from `buffer`. The network is left unread while too many wait. Cancel-safe.
    ///
    /// # Errors
    ///
    /// The client has ended. The packets that had arrived come first.
    pub async fn recv<'a>(
        &self,
        buffer: &'a mut Vec<u8>,
    ) -> Result<impl Iterator<Item = Packet<'a>> + use<'a>, Error> {
        const OWN: &str = "the session has encoded them";
        self.0.until(&self.0.progress, |session| session.take_relayed(buffer)).await?;
        let mut rest = &buffer[..];
        Ok(iter::from_fn(move || {
            let header = FixedHeader::parse(rest).expect(OWN)?;
            let frame = rest.split_off(..header.packet_len()).expect(OWN);
            Some(Packet::decode_frame(header, frame, Version::V5).expect(OWN))
        }))
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay").finish_non_exhaustive()
    }
}
