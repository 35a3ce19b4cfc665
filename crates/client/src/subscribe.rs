//! Requests to add and remove subscriptions.

use std::slice;

use dunlin_codec::{
    self as codec, Packet, PacketId, Properties, Property, QoS, RetainHandling,
    SubscriptionOptions, TopicFilter,
};

use crate::Error;
use crate::error::check_packet;
use crate::properties::PropertyList;

/// The filters of one [`Subscription`](crate::Subscription), which go in one SUBSCRIBE.
///
/// A plain `&str` converts to one filter at QoS 1.
///
/// ```
/// use dunlin_client::{QoS, Subscribe};
///
/// let hall = Subscribe::new("hall/#", QoS::AtMostOnce)
///     .and("$share/guards/alarms/+", QoS::ExactlyOnce)
///     .retain_as_published(true);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Subscribe {
    pub(crate) filters: Vec<(Box<str>, QoS)>,
    /// Those of every filter, but for the QoS.
    pub(crate) options: SubscriptionOptions,
    pub(crate) properties: PropertyList,
    pub(crate) takes_unmatched: bool,
}

impl Subscribe {
    /// Asks for the messages that match `filter`, at no more than `qos`.
    pub fn new(filter: impl Into<String>, qos: QoS) -> Self {
        Self { takes_unmatched: false, ..Self::unmatched() }.and(filter, qos)
    }

    /// The catch-all: asks the server for nothing, and takes every message that matches no other
    /// subscription, such as the backlog of a resumed session. Filters can be added to it with
    /// [`and`](Self::and), for one stream that has everything in order.
    pub fn unmatched() -> Self {
        Self {
            filters: Vec::new(),
            options: SubscriptionOptions::default(),
            properties: PropertyList::default(),
            takes_unmatched: true,
        }
    }

    /// Adds a filter.
    pub fn and(mut self, filter: impl Into<String>, qos: QoS) -> Self {
        self.filters.push((filter.into().into(), qos));
        self
    }

    /// Sets, for every filter, whether the server holds back this client's own messages. 5.0 only.
    pub fn no_local(mut self, no_local: bool) -> Self {
        self.options.no_local = no_local;
        self
    }

    /// Sets, for every filter, whether live messages keep their RETAIN flag. 5.0 only.
    pub fn retain_as_published(mut self, retain_as_published: bool) -> Self {
        self.options.retain_as_published = retain_as_published;
        self
    }

    /// Sets, for every filter, when the server sends the retained messages. 5.0 only.
    pub fn retain_handling(mut self, retain_handling: RetainHandling) -> Self {
        self.options.retain_handling = retain_handling;
        self
    }

    /// Adds a 5.0 property: a Subscription Identifier or a User Property.
    pub fn property(mut self, property: Property<'_>) -> Self {
        self.properties.push(property);
        self
    }

    /// Adds several 5.0 properties.
    pub fn properties(self, properties: Properties<'_>) -> Self {
        properties.iter().fold(self, Self::property)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let properties = self.properties.checked()?;
        self.filters.iter().try_for_each(|(filter, _)| {
            let subscription = (check_filter(filter)?, self.options);
            let subscriptions = slice::from_ref(&subscription).into();
            let packet_id = PacketId::MIN;
            check_packet(Packet::Subscribe(codec::Subscribe {
                packet_id,
                properties,
                subscriptions,
            }))
        })
    }
}

impl From<&str> for Subscribe {
    fn from(filter: &str) -> Self {
        Self::new(filter, QoS::AtLeastOnce)
    }
}

impl From<String> for Subscribe {
    fn from(filter: String) -> Self {
        Self::new(filter, QoS::AtLeastOnce)
    }
}

/// The filters of one UNSUBSCRIBE. A plain `&str` converts to one filter.
#[derive(Clone, Debug)]
#[must_use]
pub struct Unsubscribe {
    pub(crate) filters: Vec<Box<str>>,
    pub(crate) properties: PropertyList,
}

impl Unsubscribe {
    /// Gives up `filter`, which must be written as it was subscribed to.
    pub fn new(filter: impl Into<String>) -> Self {
        Self { filters: Vec::new(), properties: PropertyList::default() }.and(filter)
    }

    /// Adds a filter.
    pub fn and(mut self, filter: impl Into<String>) -> Self {
        self.filters.push(filter.into().into());
        self
    }

    /// Adds a 5.0 User Property.
    pub fn property(mut self, property: Property<'_>) -> Self {
        self.properties.push(property);
        self
    }

    /// Adds several 5.0 properties.
    pub fn properties(self, properties: Properties<'_>) -> Self {
        properties.iter().fold(self, Self::property)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let properties = self.properties.checked()?;
        self.filters.iter().try_for_each(|filter| {
            let filter = check_filter(filter)?;
            let (packet_id, filters) = (PacketId::MIN, slice::from_ref(&filter).into());
            check_packet(Packet::Unsubscribe(codec::Unsubscribe { packet_id, properties, filters }))
        })
    }
}

impl From<&str> for Unsubscribe {
    fn from(filter: &str) -> Self {
        Self::new(filter)
    }
}

impl From<String> for Unsubscribe {
    fn from(filter: String) -> Self {
        Self::new(filter)
    }
}

fn check_filter(filter: &str) -> Result<TopicFilter<'_>, Error> {
    TopicFilter::new(filter).map_err(Error::invalid)
}
