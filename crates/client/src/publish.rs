//! A message to send.

use dunlin_codec::{self as codec, Packet, Properties, Property, QoS, TopicName};

use crate::error::check_packet;
use crate::properties::{PropertyList, find};
use crate::{Error, Message};

/// The most bytes that MQTT allows after a fixed header.
const MAX_REMAINING_LEN: usize = 268_435_455;
/// A topic's length, a packet identifier, a Property Length and a Topic Alias.
const MAX_FRAMING_LEN: usize = 2 + 2 + 4 + 3;

/// A message to publish, or a will. It borrows its topic and payload, which the client copies.
///
/// ```
/// use dunlin_client::{Property, Publish, QoS};
///
/// let reading = Publish::new("hall/temperature", "21.5")
///     .qos(QoS::AtLeastOnce)
///     .retain(true)
///     .property(Property::MessageExpiryInterval(600));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Publish<'a> {
    topic: &'a str,
    payload: &'a [u8],
    qos: QoS,
    retain: bool,
    pub(crate) properties: PropertyList,
}

impl<'a> Publish<'a> {
    /// A message at QoS 0 that is not retained. It is checked when it is published.
    #[inline]
    pub fn new(topic: &'a str, payload: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        let (payload, properties) = (payload.as_ref(), PropertyList::default());
        Self { topic, payload, qos: QoS::AtMostOnce, retain: false, properties }
    }

    /// Sets the guarantee of delivery to the server.
    #[inline]
    pub fn qos(mut self, qos: QoS) -> Self {
        self.qos = qos;
        self
    }

    /// Sets whether the server keeps the message for later subscribers.
    #[inline]
    pub fn retain(mut self, retain: bool) -> Self {
        self.retain = retain;
        self
    }

    /// Adds a 5.0 property.
    pub fn property(mut self, property: Property<'_>) -> Self {
        self.properties.push(property);
        self
    }

    /// Adds several 5.0 properties.
    pub fn properties(self, properties: Properties<'_>) -> Self {
        properties.iter().fold(self, Self::property)
    }

    /// The packet, as yet without an identifier, once it is sure to encode.
    #[inline]
    pub(crate) fn check(&self) -> Result<codec::Publish<'_>, Error> {
        let (topic, properties) = (self.check_topic()?, self.properties.checked()?);
        let len = self.topic.len() + properties.as_bytes().len() + self.payload.len();
        if len > MAX_REMAINING_LEN - MAX_FRAMING_LEN {
            return Err(Error::invalid(codec::EncodeError::PacketTooLarge));
        }
        if !properties.is_empty() {
            check_properties(topic, properties)?;
        }
        Ok(codec::Publish {
            dup: false,
            qos: self.qos,
            retain: self.retain,
            topic: Some(topic),
            packet_id: None,
            properties,
            payload: self.payload,
        })
    }

    pub(crate) fn as_will(&self) -> Result<codec::Will<'_>, Error> {
        let (topic, properties) = (self.check_topic()?, self.properties.checked()?);
        let Self { payload, qos, retain, .. } = *self;
        Ok(codec::Will { topic, payload, qos, retain, properties })
    }

    #[inline]
    fn check_topic(&self) -> Result<TopicName<'a>, Error> {
        TopicName::new(self.topic).map_err(Error::invalid)
    }
}

fn check_properties(topic: TopicName<'_>, properties: Properties<'_>) -> Result<(), Error> {
    // [MQTT5-3.3.4-6]
    if find!(properties, SubscriptionIdentifier).is_some() {
        return Err(Error::invalid("a client cannot publish a Subscription Identifier"));
    }
    let bare = codec::Publish {
        dup: false,
        qos: QoS::AtMostOnce,
        retain: false,
        topic: Some(topic),
        packet_id: None,
        properties,
        payload: &[],
    };
    check_packet(Packet::Publish(bare))
}

/// A received message as it is passed on: without the Topic Alias and the Subscription Identifiers,
/// which belong to the hop that it came by.
impl<'a> From<&'a Message> for Publish<'a> {
    fn from(message: &'a Message) -> Self {
        let publish = Self::new(message.topic(), message.payload());
        let of_the_message = |property: &Property<'_>| {
            !matches!(property, Property::TopicAlias(_) | Property::SubscriptionIdentifier(_))
        };
        let properties = message.properties().iter().filter(of_the_message);
        properties.fold(publish.qos(message.qos()).retain(message.retain()), Self::property)
    }
}
