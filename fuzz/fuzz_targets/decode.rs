//! Reads the input as a stream of packets in each version.
#![no_main]

use dunlin_codec::{Ack, Connect, FixedHeader, Packet, Publish, Version};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for version in [Version::V3_1, Version::V3_1_1, Version::V5] {
        read_stream(input, version);
    }
});

fn read_stream(mut input: &[u8], version: Version) {
    loop {
        check_shortcuts(input, version);
        let announced = Connect::peek_version(input);
        match Packet::decode(input, version) {
            Ok(None) => return,
            Ok(Some((packet, len))) => {
                assert_eq!(Packet::decode(&input[..len - 1], version), Ok(None));
                if let Packet::Connect(connect) = packet {
                    assert_eq!(announced, Some(connect.version));
                }
                check_round_trip(packet, version);
                input = &input[len..];
            }
            Err(error) => {
                assert!(error.offset() <= input.len());
                assert!(!error.to_string().contains(char::is_control));
                return;
            }
        }
    }
}

fn check_round_trip(packet: Packet<'_>, version: Version) {
    let mut wire = Vec::new();
    packet.encode(version, &mut wire).expect("what decodes also encodes");
    assert_eq!(packet.encoded_len(version), wire.len());
    assert_eq!(Packet::decode(&wire, version), Ok(Some((packet, wire.len()))));
}

/// The decoders for one type accept what the general one does, and nothing else.
fn check_shortcuts(input: &[u8], version: Version) {
    let Ok(Some(header)) = FixedHeader::parse(input) else { return };
    let expected = match Packet::decode_frame(header, input, version) {
        Ok(Packet::Publish(publish)) => (Some(publish), None),
        Ok(
            Packet::PubAck(ack) | Packet::PubRec(ack) | Packet::PubRel(ack) | Packet::PubComp(ack),
        ) => (None, Some(ack)),
        _ => (None, None),
    };
    let publish = Publish::decode(header, input, version).ok();
    assert_eq!(Publish::decode_from_server(header, input, version).ok(), publish);
    assert_eq!((publish, Ack::decode(header, input, version).ok()), expected);
}
