//! Laws that hold for any input. The seed is fixed; `PROPTEST_RNG_SEED` picks another.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::strategies::{parts, version};
use crate::support::*;

fn config() -> ProptestConfig {
    let (cases, rng_seed) = (2_000, RngSeed::Fixed(1883));
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// What is accepted can be sent on unchanged; what is refused can be answered.
fn check_any_input(input: &[u8], version: Version) {
    check_shortcuts(input, version);
    match Packet::decode(input, version) {
        Ok(None) => {
            let header = FixedHeader::parse(input).unwrap();
            assert!(header.is_none_or(|header| header.packet_len() > input.len()));
        }
        Ok(Some((packet, _))) => {
            let again = encode(version, packet);
            let decoded = Packet::decode(&again, version);
            assert_eq!(decoded, Ok(Some((packet, again.len()))));
        }
        Err(error) => {
            assert!(error.offset() <= input.len());
            let (reason, properties) = (error.reason_code(), NONE);
            let answer = match input[0] >> 4 {
                1 => Packet::ConnAck(ConnAck { session_present: false, reason, properties }),
                _ => Packet::Disconnect(Disconnect { reason, properties }),
            };
            answer.encode(V5, &mut Vec::new()).unwrap();
        }
    }
}

/// The decoders for one type have shortcuts that the general one lacks, and must not differ from it.
fn check_shortcuts(input: &[u8], version: Version) {
    let Ok(Some(header)) = FixedHeader::parse(input) else { return };
    let publish = Publish::decode(header, input, version);
    assert_eq!(Publish::decode_from_server(header, input, version), publish, "{input:02X?}");
    let ack = Ack::decode(header, input, version);
    let by_type = match header.packet_type() {
        PacketType::Publish => publish.map(Packet::Publish),
        PacketType::PubAck => ack.map(Packet::PubAck),
        PacketType::PubRec => ack.map(Packet::PubRec),
        PacketType::PubRel => ack.map(Packet::PubRel),
        PacketType::PubComp => ack.map(Packet::PubComp),
        _ => return,
    };
    assert_eq!(by_type, Packet::decode_frame(header, input, version), "{input:02X?}");
}

#[test]
fn shortcuts_change_nothing_under_any_first_byte() {
    for rest in [
        "( 00 01 )",
        "( 00 00 )",
        "82 00 00 01",
        "( 00 01 00 )",
        "( 't' )",
        "( 't' 00 )",
        "84 00 't' 00",
        "( 't' 00 01 )",
        "( 't' 00 01 00 07 )",
        "( 't' 00 00 00 )",
        "( 't' 00 01 ( 01 01 ) )",
        "( 'é' 00 01 00 )",
        "( '#' 00 01 00 )",
        "( '' 00 01 00 )",
        "09 't' 00 01 00",
    ] {
        for first in 0..=255 {
            for version in VERSIONS {
                check_shortcuts(&bytes(&format!("{first:02X} {rest}")), version);
            }
        }
    }
}

#[test]
fn shortcuts_change_nothing_around_a_subscription_identifier() {
    const EDGES: [u8; 4] = [0x00, 0x01, 0x7F, 0x80];
    for digits in 0..=u8::MAX {
        let value = [0, 2, 4, 6].map(|shift| EDGES[usize::from(digits >> shift & 3)]);
        for (announced, present) in (0..=6).flat_map(|len| (0..=4).map(move |n| (len, n))) {
            let body = [&b"\0\x01t"[..], &[announced, 0x0B], &value[..present]].concat();
            for version in VERSIONS {
                check_shortcuts(&[&[0x30, body.len() as u8], &body[..]].concat(), version);
            }
        }
    }
}

fn matches_by_recursion(pattern: &[&str], topic: &[&str]) -> bool {
    match (pattern, topic) {
        ([], []) | (["#"], _) => true,
        ([wanted, pattern @ ..], [level, topic @ ..]) => {
            (*wanted == "+" || wanted == level) && matches_by_recursion(pattern, topic)
        }
        _ => false,
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_packet_survives_a_round_trip(version in version(), parts in parts()) {
        let wire = parts.encode(version);
        parts.with_packet(version, |packet| {
            assert_eq!(Packet::decode(&wire, version), Ok(Some((packet, wire.len()))));
        });
    }

    #[test]
    fn any_split_of_a_stream_gives_the_same_packets(
        version in version(),
        sent in vec(parts(), 1..5),
        read_lens in vec(prop_oneof![1..3usize, 1..300usize], 1..8),
    ) {
        let stream: Vec<u8> = sent.iter().flat_map(|parts| parts.encode(version)).collect();
        let (mut expected, mut read_lens) = (sent.iter(), read_lens.iter().cycle());
        let (mut start, mut end) = (0, 0);
        while end < stream.len() {
            end = stream.len().min(end + read_lens.next().unwrap());
            while let Some((packet, len)) = Packet::decode(&stream[start..end], version).unwrap() {
                expected.next().unwrap().with_packet(version, |sent| assert_eq!(packet, sent));
                start += len;
            }
        }
        assert_eq!((start, expected.len()), (stream.len(), 0));
    }

    #[test]
    fn arbitrary_bytes_never_panic(
        version in version(),
        first: u8,
        body in vec(prop_oneof![0..4u8, any::<u8>()], 0..24),
    ) {
        check_any_input(&body, version);
        check_any_input(&[&[first, body.len() as u8], &body[..]].concat(), version);
    }

    #[test]
    fn damaged_packets_never_panic(
        sent_as in version(),
        parts in parts(),
        damage in vec((any::<Index>(), prop_oneof![0..4u8, any::<u8>()]), 0..4),
    ) {
        let mut wire = parts.encode(sent_as);
        for (index, byte) in damage {
            *index.get_mut(&mut wire) = byte;
        }
        for version in VERSIONS {
            check_any_input(&wire, version);
        }
    }

    #[test]
    fn the_fast_name_check_agrees_with_a_plain_one(
        mut text in vec(select(&b"a/ \x01\x7F\"$*,"[..]), 0..48),
        oddities in vec(
            (any::<Index>(), select(vec![&b"+"[..], b"#", b"\0", b"\xC3\xA9", b"\xAB", b"\x80"])),
            0..3,
        ),
    ) {
        for (index, oddity) in oddities {
            let position = index.index(text.len() + 1);
            text.splice(position..position, oddity.iter().copied());
        }
        let expected = str::from_utf8(&text)
            .ok()
            .filter(|text| !text.is_empty() && !text.contains(['\0', '+', '#']));
        assert_eq!(TopicName::from_bytes(&text).ok().map(|name| name.as_str()), expected);
    }

    #[test]
    fn matching_agrees_with_a_plain_definition(
        mut pattern in vec(select(&["a", "ab", "", "$a", "+"][..]), 1..4),
        ends_open: bool,
        topic in vec(select(&["a", "ab", "", "$a"][..]), 1..4),
    ) {
        if ends_open {
            *pattern.last_mut().unwrap() = "#";
        }
        let hidden = topic[0] == "$a" && ["+", "#"].contains(&pattern[0]);
        assert_eq!(
            topic_matches(pattern.join("/").as_bytes(), topic.join("/").as_bytes()),
            !hidden && matches_by_recursion(&pattern, &topic),
        );
    }
}
