//! SUBSCRIBE and UNSUBSCRIBE.

use std::borrow::Cow;
use std::sync::Arc;

use dunlin_codec::{
    Packet, PacketId, Properties, Property, QoS, ReasonCode, SubAck, Subscribe,
    SubscriptionOptions, TopicFilter, Unsubscribe, Version,
};
use tracing::debug;

use super::instalments::{Instalments, first_instalment};
use super::subscriptions::Refusal;
use super::{Caller, CloseReason, Stop};
use crate::bounds::TURN_WORK;
use crate::engine::client::{Clients, Wait};
use crate::engine::routing::Subscriber;
use crate::engine::{Engine, sys, trace};
use crate::printable::Printable;

/// A filter of either packet. In UNSUBSCRIBE the options mean nothing.
pub(super) type Item<'a> = (TopicFilter<'a>, SubscriptionOptions);

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// With its Subscription Identifier, or 0.
    Subscribe(u32),
    Unsubscribe,
}

/// One packet, and what has become of its filters so far.
#[derive(Debug)]
pub(super) struct Request {
    kind: Kind,
    packet_id: PacketId,
    pub(super) reasons: Vec<ReasonCode>,
    last_refusal: Option<Refusal>,
}

impl Engine {
    pub(super) fn handle_subscribe(
        &mut self,
        caller: &Caller,
        subscribe: &Subscribe<'_>,
    ) -> Result<(), Stop> {
        let identifier = subscribe.properties.iter().find_map(|property| match property {
            Property::SubscriptionIdentifier(identifier) => Some(identifier),
            _ => None,
        });
        let kind = Kind::Subscribe(identifier.unwrap_or(0));
        self.take_on(caller, kind, subscribe.packet_id, subscribe.subscriptions.iter())
    }

    pub(super) fn handle_unsubscribe(
        &mut self,
        caller: &Caller,
        unsubscribe: &Unsubscribe<'_>,
    ) -> Result<(), Stop> {
        let options = SubscriptionOptions::new(QoS::AtMostOnce);
        let items = unsubscribe.filters.iter().map(|filter| (filter, options));
        self.take_on(caller, Kind::Unsubscribe, unsubscribe.packet_id, items)
    }

    fn take_on<'a>(
        &mut self,
        caller: &Caller,
        kind: Kind,
        packet_id: PacketId,
        items: impl ExactSizeIterator<Item = Item<'a>> + Clone,
    ) -> Result<(), Stop> {
        // What a packet costs, and the size of its answer, must be bounded by more than its bytes.
        const ALWAYS_ACCEPTED: usize = 1024;
        let (count, most) = (items.len(), self.clients.limits.max_subscriptions_per_client);
        if count > most.max(ALWAYS_ACCEPTED) {
            return Err(CloseReason::TooManyFilters(most).into());
        }
        let reasons = Vec::with_capacity(count);
        let mut request = Request { kind, packet_id, reasons, last_refusal: None };
        let first = first_instalment(items.clone(), &mut self.clients.buffers.work);
        self.carry_out(caller, &mut request, &first)?;
        if request.reasons.len() < count {
            self.defer(caller, Instalments::new(request, items));
            return Ok(());
        }
        self.acknowledge(caller, &request)
    }

    /// Adds a reason for each of `items`, or for the first few if the index keeps them waiting.
    /// If they have to wait for something else, it adds none.
    pub(super) fn carry_out(
        &mut self,
        caller: &Caller,
        request: &mut Request,
        items: &[Item<'_>],
    ) -> Result<(), Stop> {
        let filters = self.mount(caller, items);
        let denied = match request.kind {
            Kind::Subscribe(_) => self.prepare_to_subscribe(caller, &filters)?,
            Kind::Unsubscribe => Vec::new(),
        };
        // Their own work has been counted. What comes on top is waiting.
        let last_work = self.work() + TURN_WORK;
        for (&item, mounted) in items.iter().zip(&filters) {
            let reason = match request.kind {
                Kind::Unsubscribe => self.unsubscribe_from(caller, mounted),
                Kind::Subscribe(identifier) => {
                    match self.subscribe_to(caller, item, mounted, identifier, &denied) {
                        Ok(granted) => ReasonCode::granted(granted),
                        Err(refusal) => self.refuse_filter(caller, request, item.0, refusal)?,
                    }
                }
            };
            request.reasons.push(reason);
            if self.work() > last_work {
                break;
            }
        }
        if let Kind::Unsubscribe = request.kind {
            self.note_unsubscribed(caller.slot);
        }
        // The answer vouches for these changes, even if it is made in a later turn.
        self.clients.hold_replies(caller.connection);
        Ok(())
    }

    pub(super) fn acknowledge(&mut self, caller: &Caller, request: &Request) -> Result<(), Stop> {
        let (packet_id, reasons) = (request.packet_id, request.reasons[..].into());
        let answer = SubAck { packet_id, properties: Properties::EMPTY, reasons };
        let packet = match request.kind {
            // [MQTT-3.8.4-1] [MQTT-3.8.4-2] [MQTT-3.9.3-1]
            Kind::Subscribe(_) => Packet::SubAck(answer),
            // [MQTT-3.10.4-4] [MQTT-3.10.4-5] [MQTT-3.10.4-6]
            Kind::Unsubscribe => Packet::UnsubAck(answer),
        };
        let why = request.last_refusal.map_or(String::new(), |refusal| refusal.to_string());
        if !self.clients.reply_with_reason(caller.connection, &why, packet) {
            return Err(CloseReason::ReplyTooLarge.into());
        }
        if let Kind::Subscribe(_) = request.kind {
            self.clients.refill(caller.slot);
        }
        Ok(())
    }

    /// Each filter is handled as if it had come alone [MQTT-3.8.4-4]. Returns the QoS granted.
    fn subscribe_to(
        &mut self,
        caller: &Caller,
        (filter, mut options): Item<'_>,
        mounted: &str,
        identifier: u32,
        denied: &[Box<str>],
    ) -> Result<QoS, Refusal> {
        let mounted = TopicFilter::new(mounted).map_err(|_| Refusal::Unmountable)?;
        if denied.binary_search_by(|one| (**one).cmp(mounted.as_str())).is_ok() {
            return Err(Refusal::NotAuthorized);
        }
        let session = self.clients.sessions[caller.slot].key;
        let is_bridge = self.clients.connections[caller.connection].is_bridge;
        // [MQTT5-3.2.2-10]
        options.qos = options.qos.min(caller.max_qos);
        // What a bridge forwards must not come back to it, and must stay retained.
        options.no_local |= is_bridge && filter.share_name().is_none();
        options.retain_as_published |= is_bridge;
        self.subscribe(mounted, Subscriber { session, options, identifier }, !is_bridge)?;
        trace::subscribed(self.clients.name_of(caller.connection), options.qos, mounted.as_str());
        Ok(options.qos)
    }

    fn refuse_filter(
        &mut self,
        caller: &Caller,
        request: &mut Request,
        filter: TopicFilter<'_>,
        refusal: Refusal,
    ) -> Result<ReasonCode, Stop> {
        self.count_refused_subscription(caller.slot, filter.as_str(), refusal);
        // 3.1 has no way to refuse a subscription.
        if caller.version == Version::V3_1 {
            return Err(CloseReason::SubscriptionRefused.into());
        }
        request.last_refusal = Some(refusal);
        Ok(refusal.code())
    }

    /// Waits for all that has to come before these filters, and returns those that are denied.
    fn prepare_to_subscribe(
        &mut self,
        caller: &Caller,
        filters: &[Cow<'_, str>],
    ) -> Result<Vec<Box<str>>, Stop> {
        let session = &self.clients.sessions[caller.slot];
        if !self.router.exchange.has_reached(session.unsubscribed_at_ticket) {
            return Err(Stop::Wait(Wait::Retained));
        }
        if session.key.is_stored && session.first_recorded_in == self.clients.journal.position() {
            // The log must have the session before another worker can record a message for it.
            return Err(Stop::Wait(Wait::Turn));
        }
        let rights = session.restriction.as_ref().map(|one| Arc::clone(&one.rights));
        let is_for_sys = (filters.iter().filter(|text| text.starts_with('$')))
            .any(|text| TopicFilter::new(text).is_ok_and(|one| sys::may_match(one.pattern())));
        if is_for_sys && !self.bring_tree_up_to_date() {
            return Err(Stop::Wait(Wait::Retained));
        }
        let Some(rights) = rights else { return Ok(Vec::new()) };
        let valid = filters.iter().filter(|text| TopicFilter::new(text).is_ok());
        let valid = |_: &Clients| valid.map(|text| Box::from(&**text)).collect();
        self.clients
            .denied_filters(caller.connection, &rights, valid)
            .ok_or(Stop::Wait(Wait::Answer))
    }

    fn unsubscribe_from(&mut self, caller: &Caller, mounted: &str) -> ReasonCode {
        let client = self.clients.name_of(caller.connection);
        let restriction = self.clients.sessions[caller.slot].restriction.as_ref();
        if restriction.is_some_and(|one| !one.rights.may_unsubscribe(mounted)) {
            debug!("Denied UNSUBSCRIBE from {} ('{}')", Printable(client), Printable(mounted));
            return ReasonCode::NOT_AUTHORIZED;
        }
        trace::unsubscribed(client, mounted);
        match TopicFilter::new(mounted).is_ok_and(|one| self.unsubscribe(caller.slot, one)) {
            true => ReasonCode::SUCCESS,
            false => ReasonCode::NO_SUBSCRIPTION_EXISTED,
        }
    }

    /// The filters as the broker knows them: with the mount point, after any `$share/NAME/`.
    fn mount<'a>(&self, caller: &Caller, items: &[Item<'a>]) -> Vec<Cow<'a, str>> {
        let mount_point = self.clients.connections[caller.connection].mount_point();
        let mount = |&(filter, _): &Item<'a>| {
            let (text, pattern) = (filter.as_str(), filter.pattern());
            let share = &text[..text.len() - pattern.len()];
            mount_point.map_or(text.into(), |prefix| [share, prefix, pattern].concat().into())
        };
        items.iter().map(mount).collect()
    }
}
