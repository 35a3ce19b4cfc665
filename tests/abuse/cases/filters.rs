//! Misuse of subscriptions.

use dunlin_codec::QoS::AtMostOnce;

use super::{Case, Effort, GANG, gang};
use crate::pair;
use crate::support::*;
use crate::target::Target;
use crate::wire::{is_refused, pour, subscribe, unsubscribe};

pub(crate) const CHURN: Case = Case::new(churn);
pub(crate) const BULK_CHURN: Case = Case::new(bulk_churn);
pub(crate) const DEEP_FILTERS: Case = Case::new(deep_filters);

/// The default of `max_topic_levels`.
const MOST_LEVELS: usize = 200;

/// No limit applies. The filters match the pair's topic, so each change outdates its route.
fn churn(target: &mut Target, effort: Effort) {
    let deep = ["+"; MOST_LEVELS].join("/");
    let filters = ["#", "+/+", pair::TOPIC, "$share/churn/pair/#", effort.pick(&deep, "+")];
    let one_by_one = filters.map(|one| [subscribe(&[one], AtMostOnce), unsubscribe(&[one])]);
    let repeats = effort.pick(100, 5000);
    let round = one_by_one.concat().concat().repeat(repeats);
    gang(|member| {
        let mut client = target.broker.connect(V3_1_1, &format!("churner-{member}"));
        effort.repeat(|| {
            client.send_bytes(&round);
            for answer in [0x90, 0xB0].repeat(filters.len() * repeats) {
                let mut packets = std::iter::repeat_with(|| client.receive().bytes);
                let next = packets.find(|packet| packet[0] != 0x30).unwrap();
                assert!(next[0] == answer && next.last() <= Some(&1), "{next:02X?}");
            }
        });
    });
}

/// One packet asks for more than a client may have, and the next gives it all up, or else the
/// end of its session does.
fn bulk_churn(target: &mut Target, effort: Effort) {
    let (count, padding) = effort.pick((2000, "x".repeat(5000)), (100_000, String::new()));
    let filters: Vec<_> = (0..count).map(|number| format!("{number}{padding}/+")).collect();
    let (all, none) = (subscribe(&filters, AtMostOnce), unsubscribe(&filters));
    effort.repeat(|| {
        let mut client = target.broker.connect(V3_1_1, "wholesaler");
        assert!(is_refused(client.send_bytes(&all)));
        client.send_bytes(&none).expect("B0 02 0001");
        assert!(is_refused(client.send_bytes(&all)));
        client.disconnect();
    });
    target.broker.await_log("the client's subscriptions would take more than");
}

/// Every filter is another mixture of `a` and `+`, so one topic leads through all of them. They
/// are as deep as is allowed, or else as many as fit, and then the topic's last level is huge.
/// Half of the clients change their subscriptions meanwhile, which has to wait for the matches.
fn deep_filters(target: &mut Target, effort: Effort) {
    const BRANCHING_LEVELS: usize = 16;
    let (levels, last_level) =
        effort.pick((MOST_LEVELS, "b".into()), (BRANCHING_LEVELS + 1, "b".repeat(60_000)));
    let filter = |bits: usize| {
        let level = |at| if at < BRANCHING_LEVELS && bits >> at & 1 == 0 { "a/" } else { "+/" };
        (0..levels - 1).map(level).chain(["end"]).collect::<String>()
    };
    let topic = "a/".repeat(levels - 1) + &last_level;
    let near_misses = message(&topic, "").encode(V3_1_1).repeat(effort.pick(1, 10));
    let changes = unsubscribe(&["absent"; 500]);
    let clients = gang(|member| {
        let mut client = target.broker.connect(V3_1_1, &format!("brancher-{member}"));
        assert!(is_refused(client.send_bytes(&subscribe(&["+/".repeat(MOST_LEVELS)], AtMostOnce))));
        client.disconnect();
        let mut client = target.broker.connect(V3_1_1, &format!("brancher-{member}"));
        // One that is ahead of the others may get all of its own.
        let own = Vec::from_iter((member..1 << BRANCHING_LEVELS).step_by(GANG));
        _ = own.chunks(100).any(|some| {
            let filters = Vec::from_iter(some.iter().copied().map(filter));
            is_refused(client.send_bytes(&subscribe(&filters, AtMostOnce)))
        });
        let input = if member % 2 == 0 { &near_misses } else { &changes };
        effort.repeat(|| pour(&mut client, input).unwrap());
        client
    });
    target.broker.await_log("more levels than max_topic_levels");
    target.broker.await_log("used up their quarter of memory_limit");
    clients.into_iter().for_each(Client::disconnect);
}
