//! Topic Aliases, which last for one connection. [MQTT5-3.3.2-7]

use dunlin_codec::{self as codec, PropertiesBuf, Property, ReasonCode, TopicName};
use foldhash::HashMap;

use super::input::Violation;
use crate::properties::find;

/// The first topics of a connection get the aliases, and keep them. Replacing them in turn would
/// make every packet longer for a client that cycles through more topics than there are aliases.
#[derive(Default)]
pub(super) struct OutgoingAliases {
    maximum: u16,
    by_topic: HashMap<Box<[u8]>, u16>,
    properties: PropertiesBuf,
}

impl OutgoingAliases {
    pub(super) fn new(maximum: u16) -> Self {
        Self { maximum, ..Self::default() }
    }

    #[inline]
    pub(super) fn are_in_use(&self) -> bool {
        self.maximum > 0
    }

    pub(super) fn apply<'a>(&'a mut self, publish: codec::Publish<'a>) -> codec::Publish<'a> {
        let Some(topic) = publish.topic else { return publish };
        let (alias, topic) = match self.by_topic.get(topic.as_bytes()) {
            Some(&alias) => (alias, None),
            None if self.by_topic.len() < usize::from(self.maximum) => {
                // From 1 to the maximum. [MQTT5-3.3.2-8] [MQTT5-3.3.2-9]
                let alias = self.by_topic.len() as u16 + 1;
                self.by_topic.insert(topic.as_bytes().into(), alias);
                (alias, Some(topic))
            }
            None => return publish,
        };
        self.properties.clear();
        for property in publish.properties.iter().chain([Property::TopicAlias(alias)]) {
            self.properties.push(property).expect("the properties were checked");
        }
        codec::Publish { topic, properties: self.properties.as_properties(), ..publish }
    }
}

#[derive(Default)]
pub(super) struct IncomingAliases(HashMap<u16, Box<[u8]>>);

impl IncomingAliases {
    /// The topic of a message. [MQTT5-3.3.2-10]
    #[inline(always)]
    pub(super) fn resolve<'a>(
        &'a mut self,
        publish: &codec::Publish<'a>,
        maximum: u16,
    ) -> Result<TopicName<'a>, Violation> {
        // A client that allows no aliases has none to remember, and spares itself the search.
        if let Some(topic) = publish.topic
            && (maximum == 0 || publish.properties.is_empty())
        {
            return Ok(topic);
        }
        self.resolve_any(publish, maximum)
    }

    fn resolve_any<'a>(
        &'a mut self,
        publish: &codec::Publish<'a>,
        maximum: u16,
    ) -> Result<TopicName<'a>, Violation> {
        let unknown = Violation::new("a Topic Alias that stands for no topic");
        let Some(alias) = find!(publish.properties, TopicAlias) else {
            return publish.topic.ok_or(unknown);
        };
        if alias > maximum {
            let above = Violation::new("a Topic Alias above the client's maximum");
            return Err(above.with(ReasonCode::TOPIC_ALIAS_INVALID));
        }
        if let Some(topic) = publish.topic {
            self.0.insert(alias, topic.as_bytes().into());
            return Ok(topic);
        }
        self.0.get(&alias).and_then(|topic| TopicName::from_bytes(topic).ok()).ok_or(unknown)
    }
}
