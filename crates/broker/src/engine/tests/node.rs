//! The engines of a node in a cluster, with the test in the cluster's place.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;

use super::*;
use crate::bounds::TAKEOVER_PATIENCE_MS;
use crate::engine::{Count, Mail};

fn node<const WORKERS: usize>() -> [Engine; WORKERS] {
    let config = Config::builder().local_port(0).set("worker_threads", WORKERS).build().unwrap();
    let shared = Arc::new(Shared::new(Policy::of(config), Vec::new(), 0).in_cluster(1 << 30));
    let standing = shared.standing.as_ref().unwrap();
    standing.lease_until_ms.store(u64::MAX, Relaxed);
    standing.next_unique.store(1, Relaxed);
    std::array::from_fn(|worker| Engine::new(Arc::clone(&shared), worker as u16, Millis(0)))
}

/// Under the first id, from `c` on, that is at home there. The login is not yet confirmed.
fn log_in(engine: &mut Engine) -> ConnectionId {
    let mut client_ids = ('c'..='z').map(String::from);
    let client_id = client_ids.find(|one| engine.shared.home_of(one) == engine.worker).unwrap();
    let connect = [b"\x10\x0E\0\x04MQTT\x05\x02\0\0\0\0\x01", client_id.as_bytes()].concat();
    let id = engine.handle_accept(IN_PROCESS, Peer::InProcess).unwrap();
    turn(engine, 0, id, Some(&connect));
    engine.handle_grant(&client_id, None, 0);
    id
}

/// A node whose client `c` has sent a message that waits for its login to go round the cluster.
fn node_with_held_input() -> (Engine, ConnectionId) {
    let [mut engine] = node();
    let id = log_in(&mut engine);
    turn(&mut engine, 0, id, Some(&publish("t", QoS::AtMostOnce, 0, &[])));
    assert!(engine.awaits_retained(id));
    (engine, id)
}

/// A takeover lets the earlier connection catch up on input that had to wait. Mail wakes every
/// connection that waits for some, whether or not its gate is open.
#[test]
fn mail_neither_ends_the_grace_nor_makes_it_endless() {
    for is_rival_first in [false, true] {
        let (mut engine, id) = node_with_held_input();
        if is_rival_first {
            engine.handle_rival("c");
        }
        engine.handle_mail(Mail::Bans);
        if !is_rival_first {
            engine.handle_rival("c");
        }
        confirm(&mut engine);
        turn(&mut engine, 0, id, Some(&[]));
        assert_eq!(engine.clients.counts[Count::PublishesReceived], 1);
        assert!(engine.poll_timeout() <= Some(Millis(TAKEOVER_PATIENCE_MS)));
        turn(&mut engine, TAKEOVER_PATIENCE_MS, id, Some(&[]));
        assert!(engine.find_session("c").is_none());
    }
}

/// The engines of a publisher and a subscriber, in the middle of a turn in which the first has
/// published a message and then a retained one.
fn node_with_mail_and_a_batch() -> [Engine; 2] {
    let mut engines = node();
    let [publisher, subscriber] = engines.each_mut().map(|engine| {
        let id = log_in(engine);
        confirm(engine);
        id
    });
    let [near, far] = &mut engines;
    turn(far, 0, subscriber, Some(&subscription(&["t"])));
    let both = [publish("t", QoS::AtMostOnce, 0, &[]), retain("t", &[])];
    turn(near, 0, publisher, Some(&both.concat()));
    engines
}

/// The retained one goes round the cluster, and may be back before its worker takes another step.
#[test]
fn a_message_is_with_its_receivers_worker_before_a_later_retained_one_is_with_the_cluster() {
    let ([mut near, _], steps) = (node_with_mail_and_a_batch(), RefCell::new(Vec::new()));
    let submit = |_| {
        steps.borrow_mut().push("cluster");
        Vec::new()
    };
    near.hand_over(submit, |_, _| steps.borrow_mut().push("mail"));
    assert_eq!(steps.into_inner(), ["mail", "cluster"]);
}

/// It would take its own batch's confirmation for the sender's too, and send at QoS 2 what a crash
/// could have routed again.
#[test]
fn a_receivers_worker_cannot_submit_between_the_mail_and_the_senders_batch() {
    let [mut near, far] = node_with_mail_and_a_batch();
    let (standing, steps) = (far.shared.standing.as_ref().unwrap(), RefCell::new(Vec::new()));
    let note = || steps.borrow_mut().push(standing.handing_over.is_locked());
    let submit = |_| {
        note();
        Vec::new()
    };
    near.hand_over(submit, |_, _| note());
    assert_eq!(steps.into_inner(), [true, true]);
}
