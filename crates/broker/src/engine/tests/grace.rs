//! In a cluster, a takeover lets the earlier connection catch up on input that had to wait.

use std::sync::atomic::Ordering::Relaxed;

use super::*;
use crate::bounds::TAKEOVER_PATIENCE_MS;
use crate::engine::{Count, Mail};
use crate::journal::Notice;

/// A node whose client `c` has sent a message that waits for its login to go round the cluster.
fn node_with_held_input() -> (Engine, ConnectionId) {
    let config = Config::builder().local_port(0).set("worker_threads", 1).build().unwrap();
    let shared = Shared::new(Policy::of(config), Vec::new(), 0).in_cluster(1 << 30);
    let standing = shared.standing.as_ref().unwrap();
    standing.lease_until_ms.store(u64::MAX, Relaxed);
    standing.next_unique.store(1, Relaxed);
    let mut engine = Engine::new(Arc::new(shared), 0, Millis(0));
    let id = engine.handle_accept(IN_PROCESS, Peer::InProcess).unwrap();
    turn(&mut engine, 0, id, Some(b"\x10\x0E\0\x04MQTT\x05\x02\0\0\0\0\x01c"));
    engine.handle_grant("c", None, 0);
    turn(&mut engine, 0, id, Some(&publish("t", QoS::AtMostOnce, 0, &[])));
    assert!(engine.awaits_retained(id));
    (engine, id)
}

fn confirm(engine: &mut Engine) {
    let position = engine.clients.journal.position();
    engine.submit_journal(|_| Vec::new());
    engine.handle_notice(Notice::Confirmed(position));
}

/// Mail wakes every connection that waits for some, whether or not its gate is open.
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
