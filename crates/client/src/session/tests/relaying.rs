//! Packets that pass through to a relay, beside the client's own.

use super::*;

fn relaying(in_use: &[u16], connack: &[Property<'_>]) -> Rig {
    let mut rig = Rig::offline(Version::V5, |config| {
        config.outgoing_aliases = 1;
        config.set_property(Property::TopicAliasMaximum(1));
    });
    rig.session.start_relaying(in_use.iter().map(|&id| ack(id).packet_id));
    rig.connect(false, connack);
    rig
}

fn relayed(rig: &mut Rig) -> Vec<String> {
    let mut bytes = Vec::new();
    _ = rig.session.take_relayed(&mut bytes);
    decode_all(&bytes, Version::V5).iter().map(describe).collect()
}

#[test]
fn messages_arrive_with_their_topics_in_full_and_are_not_answered() {
    let mut rig = relaying(&[], &[]);
    let aliased = |id, topic| with(publish(Q2, id, topic, "on"), &[Property::TopicAlias(1)]);
    rig.hear(&[aliased(7, "lamp"), aliased(8, ""), Packet::PubRel(ack(7))]);
    assert_eq!(relayed(&mut rig), ["PUBLISH 7 q2 lamp=on", "PUBLISH 8 q2 lamp=on", "PUBREL 7"]);
    assert_eq!(rig.sent(), NOTHING);
}

#[test]
fn the_clients_own_message_goes_first_under_a_free_identifier_and_gets_only_its_own_answer() {
    let mut rig = relaying(&[1, 2], &[]);
    rig.publish(Q1, "own");
    let resent = publish(Q1, 1, "t", "relayed");
    assert!(rig.session.send_relayed(&resent).is_none());
    assert_eq!(rig.sent(), ["PUBLISH 3 q1 t=own"]);

    rig.hear(&[Packet::PubRec(ack(3)), Packet::PubAck(ack(3)), Packet::PubAck(ack(2))]);
    assert_eq!(relayed(&mut rig), ["PUBREC 3", "PUBACK 2"]);
    rig.session.send_relayed(&resent).unwrap().unwrap();
    assert_eq!(rig.sent(), ["PUBLISH 1 q1 t=relayed"]);
}

#[test]
fn a_packet_that_cannot_be_sent_is_refused_and_takes_no_alias() {
    let mut rig = relaying(&[], &[Property::TopicAliasMaximum(1), Property::MaximumQoS(Q1)]);
    for unfit in [publish(Q2, 1, "a", ""), publish(Q1, 0, "a", ""), Packet::PingReq] {
        rig.session.send_relayed(&unfit).unwrap().unwrap_err();
    }
    rig.session.send_relayed(&publish(Q0, 0, "a", "1")).unwrap().unwrap();
    assert_eq!(rig.sent(), ["PUBLISH q0 a=1 alias 1"]);
}

#[test]
fn a_sender_that_waits_for_the_connection_is_woken_after_the_servers_proof() {
    let mut rig = Rig::offline(Version::V5, |config| {
        (config.auth_method, config.has_authenticator) = (Some("m".into()), true);
    });
    rig.session.start_relaying(std::iter::empty());
    rig.connect(false, &[]);
    assert!(rig.session.send_relayed(&publish(Q0, 0, "t", "")).is_none());
    rig.session.signals = Default::default();
    rig.session.accept_proof(rig.now);
    assert!(rig.session.signals.progress);
}

#[test]
fn reading_pauses_until_the_relay_has_taken_what_waits() {
    let mut rig = relaying(&[], &[]);
    rig.hear(&[publish(Q0, 0, "t", &"x".repeat(256 * 1024))]);
    assert!(rig.session.is_paused());
    assert_eq!(relayed(&mut rig).len(), 1);
    assert!(!rig.session.is_paused());
}
