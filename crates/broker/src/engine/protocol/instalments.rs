//! A SUBSCRIBE or UNSUBSCRIBE with more filters than one turn has time for.
//!
//! Each turn takes some, as if they had come in a packet of their own, and so judges them by the
//! rights in force then. The client's next packet waits until the one answer has been made.

use std::ops::Range;

use dunlin_codec::{SubscriptionOptions, TopicFilter};

use super::subscribe::{Item, Request};
use super::subscriptions::{change_work, subscription_bytes};
use super::{Caller, Stop};
use crate::bounds::TURN_WORK;
use crate::engine::Engine;
use crate::engine::client::Wait;

/// The filters are copied, since the packet would have to be decoded again in every turn.
#[derive(Debug)]
pub(in crate::engine) struct Instalments {
    request: Request,
    text: String,
    /// Where each filter is in `text`.
    items: Vec<(Range<u32>, SubscriptionOptions)>,
}

impl Instalments {
    pub(super) fn new<'a>(request: Request, items: impl Iterator<Item = Item<'a>>) -> Self {
        let mut text = String::new();
        let append = |(filter, options): Item<'a>| {
            let start = text.len() as u32;
            text.push_str(filter.as_str());
            (start..text.len() as u32, options)
        };
        let items = items.map(append).collect();
        text.shrink_to_fit();
        Self { request, text, items }
    }

    pub(in crate::engine) fn held_bytes(&self) -> usize {
        self.text.len() + size_of_val(self.items.as_slice()) + self.request.reasons.capacity()
    }
}

/// As many of `items` as one turn has time for, and at least one. Their cost is added to `work`.
pub(super) fn first_instalment<'a>(
    items: impl Iterator<Item = Item<'a>>,
    work: &mut usize,
) -> Vec<Item<'a>> {
    let last_work = *work + TURN_WORK;
    let has_time = |(filter, _): &Item<'a>| {
        let earlier_work = *work;
        *work += change_work(subscription_bytes(filter.as_str()));
        earlier_work < last_work
    };
    items.take_while(has_time).collect()
}

impl Engine {
    pub(super) fn defer(&mut self, caller: &Caller, instalments: Instalments) {
        let dialogue = self.clients.connections[caller.connection].dialogue();
        dialogue.instalments = Some(Box::new(instalments));
        self.clients.buffers.end_turn_of_input();
    }

    /// Succeeds once the connection has none left.
    pub(super) fn take_instalment(&mut self, caller: &Caller) -> Result<(), Stop> {
        let dialogue = self.clients.connections[caller.connection].dialogue.as_mut();
        let Some(mut instalments) = dialogue.and_then(|one| one.instalments.take()) else {
            return Ok(());
        };
        let Instalments { request, text, items } = &mut *instalments;
        let left = items[request.reasons.len()..].iter().map(|(range, options)| {
            let filter = TopicFilter::new(&text[range.start as usize..range.end as usize]);
            (filter.expect("it has been a filter"), *options)
        });
        let some = first_instalment(left, &mut self.clients.buffers.work);
        let outcome = self.carry_out(caller, request, &some);
        if request.reasons.len() == items.len() {
            return self.acknowledge(caller, request);
        }
        self.clients.connections[caller.connection].dialogue().instalments = Some(instalments);
        outcome.and(Err(Stop::Wait(Wait::Turn)))
    }
}
