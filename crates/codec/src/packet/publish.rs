//! PUBLISH.

use crate::error::Field;
use crate::header::DUP_FLAG;
use crate::property::Owner;
use crate::wire::{Reader, Sink};
use crate::{
    DecodeError, DecodeErrorKind as Kind, EncodeError, FixedHeader, PacketId, PacketType,
    Properties, Property, QoS, TopicError, TopicName, Version,
};

const RETAIN_FLAG: u8 = 0b0001;
const QOS_SHIFT: u8 = 1;
const NO_TOPIC: Kind = Kind::InvalidTopic(TopicError::Empty);

/// A message on its way to or from a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Publish<'a> {
    /// Whether this packet may have been sent before. Never at QoS 0.
    pub dup: bool,
    /// The guarantee for this hop.
    pub qos: QoS,
    /// To a server: keep the message for later subscribers. From a server: it was so marked.
    pub retain: bool,
    /// `None` only in 5.0, where a Topic Alias among the properties then stands for the topic.
    pub topic: Option<TopicName<'a>>,
    /// Present at QoS 1 and 2, and only then.
    pub packet_id: Option<PacketId>,
    /// The message's properties, and the Topic Alias and Subscription Identifiers of this hop.
    pub properties: Properties<'a>,
    /// The application's bytes.
    pub payload: &'a [u8],
}

impl<'a> Publish<'a> {
    /// Does what [`Packet::decode_frame`](crate::Packet::decode_frame) does, inlined, for a caller
    /// that has seen PUBLISH in `header`.
    ///
    /// # Errors
    ///
    /// The packet breaks a rule of `version`, or has another type.
    #[inline(always)]
    pub fn decode(
        header: FixedHeader,
        frame: &'a [u8],
        version: Version,
    ) -> Result<Self, DecodeError> {
        match Self::decode_ordinary::<false>(header, frame, version) {
            Some(publish) => Ok(publish),
            None => Self::decode_any(header, frame, version),
        }
    }

    /// For `dunlin-client` alone. It does what [`decode`](Self::decode) does, and is also quick
    /// with a lone Subscription Identifier, which most of a client's messages have and none of a
    /// server's.
    #[doc(hidden)]
    #[inline(always)]
    pub fn decode_from_server(
        header: FixedHeader,
        frame: &'a [u8],
        version: Version,
    ) -> Result<Self, DecodeError> {
        match Self::decode_ordinary::<true>(header, frame, version) {
            Some(publish) => Ok(publish),
            None => Self::decode_any(header, frame, version),
        }
    }

    /// A shortcut for a valid packet with an ASCII topic and no properties. It refuses nothing: all
    /// else goes to `decode_any`, and a test holds the two to the same results.
    #[inline(always)]
    fn decode_ordinary<const TAKES_SUBSCRIPTION_ID: bool>(
        header: FixedHeader,
        frame: &'a [u8],
        version: Version,
    ) -> Option<Self> {
        if header.packet_type() != PacketType::Publish {
            return None;
        }
        let (topic_len, rest) = header.ordinary_body(frame)?.split_first_chunk()?;
        let (topic, rest) = rest.split_at_checked(u16::from_be_bytes(*topic_len).into())?;
        let topic = Some(TopicName::if_plain(topic)?);
        let (dup, retain) = (header.flags() & DUP_FLAG != 0, header.flags() & RETAIN_FLAG != 0);
        let (qos, packet_id, rest) = if header.flags() & !RETAIN_FLAG == 0 {
            (QoS::AtMostOnce, None, rest)
        } else {
            let qos = QoS::from_u8((header.flags() >> QOS_SHIFT) & 0b11)
                .filter(|&qos| qos != QoS::AtMostOnce)?;
            let (packet_id, rest) = rest.split_first_chunk()?;
            (qos, Some(PacketId::new(u16::from_be_bytes(*packet_id))?), rest)
        };
        if TAKES_SUBSCRIPTION_ID
            && version == Version::V5
            && let Some((properties, payload)) = Properties::split_lone_subscription_id(rest)
        {
            return Some(Self { dup, qos, retain, topic, packet_id, properties, payload });
        }
        let payload = if version == Version::V5 { rest.strip_prefix(&[0])? } else { rest };
        Some(Self { dup, qos, retain, topic, packet_id, properties: Properties::EMPTY, payload })
    }

    #[inline(never)]
    pub(super) fn decode_any(
        header: FixedHeader,
        frame: &'a [u8],
        version: Version,
    ) -> Result<Self, DecodeError> {
        let header_error = |field, kind| header.error(0, field, kind, Some(version));
        if header.packet_type() != PacketType::Publish {
            return Err(header_error(Field::PacketType, Kind::UnexpectedPacketType));
        }
        let (dup, retain) = (header.flags() & DUP_FLAG != 0, header.flags() & RETAIN_FLAG != 0);
        // [MQTT-3.3.1-4] [MQTT5-3.3.1-4]
        let Some(qos) = QoS::from_u8((header.flags() >> QOS_SHIFT) & 0b11) else {
            return Err(header_error(Field::HeaderFlags, Kind::InvalidQoS));
        };
        check_dup(dup, qos).map_err(|kind| header_error(Field::HeaderFlags, kind))?;

        let mut reader = header.open(frame, version)?;
        let topic = reader.checked(Field::TopicName, Reader::binary, |name| match name {
            [] => Ok(None),
            // [MQTT-3.3.2-1] [MQTT-3.3.2-2] [MQTT5-3.3.2-1] [MQTT5-3.3.2-2]
            _ => TopicName::from_bytes(name).map(Some).map_err(Kind::of_topic),
        })?;
        let packet_id = if qos == QoS::AtMostOnce { None } else { Some(reader.packet_id()?) };
        let properties = Properties::read(&mut reader, Owner::Publish)?;
        // [MQTT-4.7.3-1] [MQTT5-4.7.3-1]
        if topic.is_none() && !has_topic_alias(properties) {
            return Err(reader.error_at(header.header_len(), Field::TopicName, NO_TOPIC));
        }
        Ok(Self { dup, qos, retain, topic, packet_id, properties, payload: reader.rest() })
    }

    pub(super) fn flags(&self) -> u8 {
        (u8::from(self.dup) * DUP_FLAG) | (self.qos as u8) << QOS_SHIFT | u8::from(self.retain)
    }

    pub(super) fn check(&self, version: Version) -> Result<(), EncodeError> {
        check_dup(self.dup, self.qos)
            .map_err(|kind| EncodeError::forbidden(Field::HeaderFlags, kind))?;
        if self.topic.is_none() && !(version == Version::V5 && has_topic_alias(self.properties)) {
            return Err(EncodeError::forbidden(Field::TopicName, NO_TOPIC));
        }
        match (self.qos, self.packet_id) {
            // [MQTT-2.3.1-5] [MQTT5-2.2.1-2]
            (QoS::AtMostOnce, Some(_)) => {
                Err(EncodeError::forbidden(Field::PacketId, Kind::PacketIdAtQoS0))
            }
            // [MQTT-2.3.1-1] [MQTT5-2.2.1-3] [MQTT5-2.2.1-4]
            (QoS::AtLeastOnce | QoS::ExactlyOnce, None) => {
                Err(EncodeError::forbidden(Field::PacketId, Kind::Truncated))
            }
            _ => self.properties.check(Owner::Publish, version),
        }
    }

    pub(super) fn write(&self, version: Version, sink: &mut impl Sink) {
        sink.prefixed(self.topic.map_or(&[][..], |topic| topic.as_bytes()));
        if let Some(packet_id) = self.packet_id {
            sink.u16(packet_id.get());
        }
        self.properties.write(version, sink);
        sink.bytes(self.payload);
    }
}

// [MQTT-3.3.1-2] [MQTT5-3.3.1-2]
#[inline]
fn check_dup(dup: bool, qos: QoS) -> Result<(), Kind> {
    if dup && qos == QoS::AtMostOnce { Err(Kind::DupAtQoS0) } else { Ok(()) }
}

fn has_topic_alias(properties: Properties<'_>) -> bool {
    properties.iter().any(|property| matches!(property, Property::TopicAlias(_)))
}
