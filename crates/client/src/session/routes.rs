//! Which streams a topic belongs to.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hasher};

use dunlin_codec::{Properties, Property, TopicFilter, topic_matches};
use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::StreamKey;

/// Comparing a topic with this many filters costs about as much as one look-up.
const MAX_UNFILED: usize = 3;

/// One filter, which is one subscription at the server however many streams have it.
pub(super) struct Route {
    filter: Box<str>,
    /// Where the filter goes on after the name of a shared subscription.
    pattern_start: usize,
    shape: Shape,
    pub(super) streams: Vec<StreamKey>,
    /// The Subscription Identifier that it was last sent with, and the one before, which messages
    /// on their way may still carry. Zero is none.
    ids: [u32; 2],
}

impl Route {
    fn new(filter: &str, stream: StreamKey) -> Self {
        let pattern = parse(filter).pattern();
        let (pattern_start, shape) = (filter.len() - pattern.len(), Shape::of(pattern));
        Self { filter: filter.into(), pattern_start, shape, streams: vec![stream], ids: [0; 2] }
    }

    pub(super) fn identify(&mut self, id: u32) {
        if self.ids[0] != id {
            self.ids = [id, self.ids[0]];
        }
    }

    #[inline(always)]
    fn pattern(&self) -> &[u8] {
        &self.filter.as_bytes()[self.pattern_start..]
    }

    #[inline(always)]
    fn matches(&self, topic: &[u8]) -> bool {
        let (prefix, wildcards) = self.shape.cut(self.pattern());
        let (start, rest) = self.shape.cut(topic);
        prefix == start
            && match wildcards {
                b"" => true,
                b"/#" => matches!(rest, [] | [b'/', ..]),
                _ => topic_matches(wildcards, rest),
            }
    }

    fn is_named_in(&self, properties: Properties<'_>) -> bool {
        let is_own =
            |p| matches!(p, Property::SubscriptionIdentifier(id) if self.ids.contains(&id));
        properties.iter().any(is_own)
    }
}

/// Where a filter has text, which a topic that matches has in the same places.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    /// Up to the separator before the first wildcard, since `a/#` matches `a`.
    prefix_len: usize,
    /// A bit for each of the first levels after that which has text.
    later_levels: u64,
}

impl Shape {
    fn of(pattern: &str) -> Self {
        let Some(at) = pattern.find(['+', '#']) else {
            return Self { prefix_len: usize::MAX, later_levels: 0 };
        };
        let prefix_len = at.saturating_sub(1);
        let levels = (0..u64::BITS).zip(pattern[prefix_len..].split('/'));
        let with_text = levels.filter(|(_, level)| !matches!(*level, "" | "+" | "#"));
        Self { prefix_len, later_levels: with_text.map(|(place, _)| 1 << place).sum() }
    }

    #[inline(always)]
    fn cut(self, text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(self.prefix_len.min(text.len()))
    }

    /// It is the same for a filter of this shape and for the topics that it matches.
    #[inline(always)]
    fn key(self, text: &[u8], keys: &RandomState) -> u64 {
        let ((prefix, rest), mut hasher) = (self.cut(text), keys.build_hasher());
        hasher.write(prefix);
        if self.later_levels != 0 {
            let levels = (0..=self.later_levels.ilog2()).zip(rest.split(|&byte| byte == b'/'));
            let with_text = levels.filter(|(place, _)| self.later_levels >> place & 1 == 1);
            with_text.for_each(|(_, level)| hasher.write(level));
        }
        hasher.finish()
    }
}

/// A topic costs one look-up for each shape, however many routes there are.
#[derive(Default)]
pub(super) struct Routes {
    /// The first few, which are compared with every topic.
    unfiled: Vec<Route>,
    by_key: HashMap<u64, Vec<Route>>,
    keys: RandomState,
    /// Those of `by_key`, with the number of routes that have each.
    shapes: Vec<(Shape, usize)>,
}

pub(super) fn parse(filter: &str) -> TopicFilter<'_> {
    TopicFilter::new(filter).expect("a filter is checked when it is subscribed to")
}

impl Routes {
    fn key_of(&self, filter: &str) -> u64 {
        let pattern = parse(filter).pattern();
        Shape::of(pattern).key(pattern.as_bytes(), &self.keys)
    }

    pub(super) fn add(&mut self, filter: &str, stream: StreamKey) {
        let route = Route::new(filter, stream);
        let key = route.shape.key(route.pattern(), &self.keys);
        if let Some(known) = self.get_at(key, filter) {
            if !known.streams.contains(&stream) {
                known.streams.push(stream);
            }
        } else if self.unfiled.len() < MAX_UNFILED {
            self.unfiled.push(route);
        } else {
            match self.shapes.iter_mut().find(|(shape, _)| *shape == route.shape) {
                Some((_, routes)) => *routes += 1,
                None => self.shapes.push((route.shape, 1)),
            }
            self.by_key.entry(key).or_default().push(route);
        }
    }

    pub(super) fn get(&mut self, filter: &str) -> Option<&mut Route> {
        self.get_at(self.key_of(filter), filter)
    }

    fn get_at(&mut self, key: u64, filter: &str) -> Option<&mut Route> {
        let filed = self.by_key.get_mut(&key).into_iter().flatten();
        self.unfiled.iter_mut().chain(filed).find(|route| *route.filter == *filter)
    }

    /// Returns whether that was the filter's last stream.
    pub(super) fn remove(&mut self, filter: &str, stream: StreamKey) -> bool {
        let key = self.key_of(filter);
        let Some(route) = self.get_at(key, filter) else { return false };
        route.streams.retain(|&other| other != stream);
        if !route.streams.is_empty() {
            return false;
        }
        let shape = route.shape;
        if let Some(at) = self.unfiled.iter().position(|route| route.streams.is_empty()) {
            self.unfiled.swap_remove(at);
        } else if let Entry::Occupied(mut routes) = self.by_key.entry(key) {
            routes.get_mut().retain(|route| !route.streams.is_empty());
            if routes.get().is_empty() {
                routes.remove();
            }
            self.shapes.retain_mut(|(other, routes)| {
                *routes -= usize::from(*other == shape);
                *routes > 0
            });
        }
        true
    }

    /// Adds each stream of a message to `streams`, once.
    ///
    /// Where filters overlap, a server may send a copy for each. Its Subscription Identifiers then
    /// say whose copy this is.
    #[inline(always)]
    pub(super) fn find(
        &self,
        topic: &[u8],
        properties: Properties<'_>,
        streams: &mut Vec<StreamKey>,
    ) {
        let mut routes = 0;
        self.each_match(topic, |route| {
            routes += 1;
            match route.streams[..] {
                [only] => streams.push(only),
                _ => streams.extend(&route.streams),
            }
        });
        if routes > 1 {
            self.narrow(topic, properties, streams);
        }
    }

    #[inline(never)]
    fn narrow(&self, topic: &[u8], properties: Properties<'_>, streams: &mut Vec<StreamKey>) {
        let mut is_addressed = false;
        self.each_match(topic, |route| is_addressed |= route.is_named_in(properties));
        if is_addressed {
            streams.clear();
            self.each_match(topic, |route| {
                if route.ids[0] == 0 || route.is_named_in(properties) {
                    streams.extend(&route.streams);
                }
            });
        }
        streams.sort_unstable();
        streams.dedup();
    }

    #[inline(always)]
    fn each_match(&self, topic: &[u8], mut visit: impl FnMut(&Route)) {
        for route in &self.unfiled {
            if route.matches(topic) {
                visit(route);
            }
        }
        for &(shape, _) in &self.shapes {
            for route in
                self.by_key.get(&shape.key(topic, &self.keys)).map_or(&[][..], Vec::as_slice)
            {
                if route.shape == shape && route.matches(topic) {
                    visit(route);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All texts of one to three of these levels.
    fn texts(levels: &[&str]) -> Vec<String> {
        let longer = |all: &Vec<String>| {
            Some(
                all.iter()
                    .flat_map(|one| levels.iter().map(move |l| format!("{one}/{l}")))
                    .collect(),
            )
        };
        let first = Vec::from_iter(levels.iter().map(|level| level.to_string()));
        std::iter::successors(Some(first), longer).take(3).flatten().collect()
    }

    #[test]
    fn a_topic_finds_each_filter_that_matches_it_once() {
        let mut filters = texts(&["", "a", "ab", "$a", "+", "#"]);
        filters.extend(filters.clone().iter().map(|filter| format!("$share/g/{filter}")));
        filters.retain(|filter| TopicFilter::new(filter).is_ok());
        let mut routes = Routes::default();
        filters.iter().for_each(|filter| routes.add(filter, StreamKey::default()));
        for topic in texts(&["", "a", "ab", "$a"]).iter().filter(|topic| !topic.is_empty()) {
            let mut found = Vec::new();
            routes.each_match(topic.as_bytes(), |route| found.push(route.filter.to_string()));
            let mut expected = filters.clone();
            expected.retain(|one| topic_matches(parse(one).pattern().as_bytes(), topic.as_bytes()));
            found.sort();
            expected.sort();
            assert_eq!(found, expected, "{topic}");
        }
    }

    #[test]
    fn filters_that_differ_only_after_a_wildcard_are_filed_apart() {
        let mut routes = Routes::default();
        (0..100).for_each(|n| routes.add(&format!("plant/+/pump-{n}/#"), StreamKey::default()));
        assert_eq!((routes.shapes.len(), routes.by_key.len()), (1, 100 - MAX_UNFILED));
    }

    #[test]
    fn a_filter_keeps_its_one_route_while_others_come_and_go() {
        let (mut routes, stream) = (Routes::default(), StreamKey::default());
        let filters: Vec<_> = (0..2 * MAX_UNFILED).map(|n| format!("{n}/#")).collect();
        filters.iter().for_each(|filter| routes.add(filter, stream));
        for (gone, filter) in filters.iter().enumerate() {
            filters[gone..].iter().for_each(|filter| routes.add(filter, stream));
            assert!(routes.remove(filter, stream));
            assert!(routes.get(filter).is_none());
        }
        assert!(routes.unfiled.is_empty() && routes.by_key.is_empty() && routes.shapes.is_empty());
    }
}
