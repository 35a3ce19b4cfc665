//! A blocking client that does only what it is told. Whatever it did not expect fails the test.
//!
//! Every packet from the broker goes through the codec's decoder, so each test also checks that the
//! broker sends nothing malformed.

use std::fmt;
use std::io::{BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};

use dunlin_codec::{
    FixedHeader, PacketId, Properties, PropertiesBuf, Subscribe, SubscriptionOptions, TopicFilter,
    Unsubscribe,
};

use super::{Message, PATIENCE, Packet, Property, ReasonCode, V3_1, V5, Version, bytes};

pub(crate) struct Client {
    stream: BufReader<TcpStream>,
    version: Version,
    last_id: u16,
}

/// One packet from the broker.
#[derive(PartialEq)]
pub(crate) struct Received {
    pub(crate) bytes: Vec<u8>,
    version: Version,
}

/// Bytes and packets.
impl Client {
    pub(super) fn new(stream: TcpStream, version: Version) -> Self {
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Self { stream: BufReader::new(stream), version, last_id: 0 }
    }

    /// Sends what [`bytes`] makes of the words, in one write.
    #[track_caller]
    pub(crate) fn send(&mut self, notation: &str) -> &mut Self {
        self.send_bytes(&bytes(self.version, notation))
    }

    #[track_caller]
    pub(crate) fn send_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.stream.get_mut().write_all(bytes).unwrap();
        self
    }

    #[track_caller]
    pub(crate) fn send_packet(&mut self, packet: &Packet<'_>) -> &mut Self {
        let mut bytes = Vec::new();
        packet.encode(self.version, &mut bytes).unwrap();
        self.send_bytes(&bytes)
    }

    /// The next packet, or `None` if the broker has closed the connection.
    #[track_caller]
    pub(crate) fn receive_or_close(&mut self) -> Option<Received> {
        let mut bytes = Vec::new();
        let header = loop {
            let mut byte = [0];
            match self.stream.read_exact(&mut byte).map_err(|error| error.kind()) {
                Ok(()) => bytes.extend(byte),
                Err(ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) if bytes.is_empty() => {
                    return None;
                }
                Err(kind) => panic!("no packet came: {kind}"),
            }
            if let Some(header) = FixedHeader::parse(&bytes).unwrap() {
                break header;
            }
        };
        bytes.resize(header.packet_len(), 0);
        self.stream.read_exact(&mut bytes[header.header_len()..]).unwrap();
        if let Err(error) = Packet::decode(&bytes, self.version) {
            panic!("the broker sent {bytes:02X?}: {error}");
        }
        Some(Received { bytes, version: self.version })
    }

    #[track_caller]
    pub(crate) fn receive(&mut self) -> Received {
        self.receive_or_close().expect("the broker closed the connection")
    }

    /// The next packets are exactly these.
    #[track_caller]
    pub(crate) fn expect(&mut self, notation: &str) -> &mut Self {
        let expected = bytes(self.version, notation);
        let mut rest = &expected[..];
        while !rest.is_empty() {
            let received = self.receive();
            let Some(after) = rest.strip_prefix(&received.bytes[..]) else {
                panic!("expected {rest:02X?}, received {:02X?}: {received:?}", received.bytes);
            };
            rest = after;
        }
        self
    }

    /// Nothing comes ahead of the answer to a PINGREQ, and so the connection is open too. It asks
    /// twice, since the first answer may overtake a message that an acknowledgement has just freed.
    #[track_caller]
    pub(crate) fn expect_nothing(&mut self) -> &mut Self {
        self.send("C0 00").expect("D0 00").send("C0 00").expect("D0 00")
    }

    /// For tests that pace or half-close the connection themselves.
    pub(crate) fn stream(&mut self) -> &mut BufReader<TcpStream> {
        &mut self.stream
    }
}

/// The start and the end of a connection.
impl Client {
    /// 3.1 has no flag Session Present, so it is not checked there.
    #[track_caller]
    pub(crate) fn expect_accepted(&mut self, session_present: bool) -> Received {
        let received = self.receive();
        let Packet::ConnAck(connack) = received.packet() else { panic!("{received:?}") };
        assert_eq!(connack.reason, ReasonCode::SUCCESS);
        if self.version != V3_1 {
            assert_eq!(connack.session_present, session_present, "Session Present");
        }
        received
    }

    /// A CONNACK with this code, as the version writes it, and then the end.
    #[track_caller]
    pub(crate) fn expect_refused(&mut self, code: u8) {
        let received = self.receive();
        let Packet::ConnAck(_) = received.packet() else { panic!("{received:?}") };
        let header = FixedHeader::parse(&received.bytes).unwrap().unwrap();
        assert_eq!(received.bytes[header.header_len()..][..2], [0, code], "{received:?}");
        self.expect_close();
    }

    /// On 5.0 a DISCONNECT with this reason, and in every version the end.
    #[track_caller]
    pub(crate) fn expect_disconnect(&mut self, reason: u8) {
        if self.version == V5 {
            let received = self.receive();
            let Packet::Disconnect(disconnect) = received.packet() else { panic!("{received:?}") };
            assert_eq!(disconnect.reason.value(), reason, "{received:?}");
        }
        self.expect_close();
    }

    /// The end, with no packet before it.
    #[track_caller]
    pub(crate) fn expect_close(&mut self) {
        assert_eq!(self.receive_or_close(), None);
    }

    /// Sends DISCONNECT, and waits until the broker has acted on it.
    #[track_caller]
    pub(crate) fn disconnect(mut self) {
        self.send("E0 00").expect_close();
    }

    /// Closes without DISCONNECT, and waits until the broker has noticed.
    #[track_caller]
    pub(crate) fn cut(mut self) {
        self.stream.get_ref().shutdown(Shutdown::Write).unwrap();
        while self.receive_or_close().is_some() {}
    }
}

/// Subscriptions and messages.
impl Client {
    /// `options` is the byte that follows the filter, and the QoS in it must be granted.
    #[track_caller]
    pub(crate) fn subscribe(&mut self, filter: &str, options: u8) -> &mut Self {
        self.subscribe_with(filter, options, &[])
    }

    #[track_caller]
    pub(crate) fn subscribe_with(
        &mut self,
        filter: &str,
        options: u8,
        properties: &[Property<'_>],
    ) -> &mut Self {
        let (packet_id, properties) = (self.next_id(), property_list(properties));
        let options = SubscriptionOptions::from_byte(options).unwrap();
        self.send_packet(&Packet::Subscribe(Subscribe {
            packet_id,
            properties: properties.as_properties(),
            subscriptions: (&[(TopicFilter::new(filter).unwrap(), options)]).into(),
        }));
        self.expect(&format!("90 ( {packet_id:04X} {{}} {:02X} )", options.qos as u8))
    }

    /// The subscription must exist.
    #[track_caller]
    pub(crate) fn unsubscribe(&mut self, filter: &str) -> &mut Self {
        let packet_id = self.next_id();
        self.send_packet(&Packet::Unsubscribe(Unsubscribe {
            packet_id,
            properties: Properties::EMPTY,
            filters: (&[TopicFilter::new(filter).unwrap()]).into(),
        }));
        let outcome = if self.version == V5 { "{} 00" } else { "" };
        self.expect(&format!("B0 ( {packet_id:04X} {outcome} )"))
    }

    /// Sends a PUBLISH as it is, and waits for nothing.
    #[track_caller]
    pub(crate) fn send_message(&mut self, message: &Message) -> &mut Self {
        self.send_bytes(&message.encode(self.version))
    }

    /// Publishes, and waits until the broker has routed the message. Nothing may be on its way to
    /// this client.
    #[track_caller]
    pub(crate) fn publish(&mut self, message: Message) -> &mut Self {
        if message.qos == 0 {
            return self.send_message(&message).expect_nothing();
        }
        let (id, qos) = (self.next_id(), message.qos);
        let received = self.send_message(&message.id(id.get())).receive();
        match (qos, received.packet()) {
            (1, Packet::PubAck(ack)) | (2, Packet::PubRec(ack))
                if ack.packet_id == id && !ack.reason.is_error() => {}
            _ => panic!("{received:?} does not accept message {id}"),
        }
        if qos == 2 {
            self.send(&format!("62 02 {id:04X}")).expect(&format!("70 02 {id:04X}"));
        }
        self
    }

    /// The next packet is a PUBLISH, which is left unacknowledged.
    #[track_caller]
    pub(crate) fn receive_message(&mut self) -> Message {
        let received = self.receive();
        let Packet::Publish(publish) = received.packet() else { panic!("{received:?}") };
        publish.into()
    }

    /// The next packet is this PUBLISH, with any packet id if `expected` has none. Returns it
    /// unacknowledged.
    #[track_caller]
    pub(crate) fn expect_message(&mut self, expected: Message) -> Message {
        let received = self.receive_message();
        let id = if expected.id == 0 { received.id } else { expected.id };
        assert_eq!(received, expected.id(id));
        received
    }

    /// Completes a delivery. At QoS 2 the next packet must be its PUBREL.
    #[track_caller]
    pub(crate) fn acknowledge(&mut self, message: &Message) -> &mut Self {
        let packet = |first_byte| format!("{first_byte} 02 {:04X}", message.id);
        match message.qos {
            0 => self,
            1 => self.send(&packet("40")),
            _ => self.send(&packet("50")).expect(&packet("62")).send(&packet("70")),
        }
    }

    /// [`Self::expect_message`], then [`Self::acknowledge`].
    #[track_caller]
    pub(crate) fn take(&mut self, expected: Message) -> &mut Self {
        let received = self.expect_message(expected);
        self.acknowledge(&received)
    }

    /// The messages that come ahead of the answer to a PINGREQ, unacknowledged.
    #[track_caller]
    pub(crate) fn drain(&mut self) -> Vec<Message> {
        self.send("C0 00");
        let mut messages = Vec::new();
        loop {
            match self.receive().packet() {
                Packet::PingResp => return messages,
                Packet::Publish(publish) => messages.push(publish.into()),
                other => panic!("{other:?}"),
            }
        }
    }

    fn next_id(&mut self) -> PacketId {
        self.last_id = self.last_id % u16::MAX + 1;
        PacketId::new(self.last_id).unwrap()
    }
}

impl Received {
    pub(crate) fn packet(&self) -> Packet<'_> {
        Packet::decode(&self.bytes, self.version).unwrap().unwrap().0
    }

    /// Those of an answer from the broker.
    pub(crate) fn properties(&self) -> Vec<Property<'_>> {
        let properties = match self.packet() {
            Packet::ConnAck(connack) => connack.properties,
            Packet::PubAck(ack) | Packet::PubRec(ack) => ack.properties,
            Packet::PubRel(ack) | Packet::PubComp(ack) => ack.properties,
            Packet::SubAck(ack) | Packet::UnsubAck(ack) => ack.properties,
            Packet::Disconnect(disconnect) => disconnect.properties,
            other => panic!("{other:?} is no answer"),
        };
        properties.iter().collect()
    }
}

impl fmt::Debug for Received {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.packet().fmt(f)
    }
}

pub(crate) fn property_list(properties: &[Property<'_>]) -> PropertiesBuf {
    let mut list = PropertiesBuf::default();
    properties.iter().for_each(|&property| list.push(property).unwrap());
    list
}
