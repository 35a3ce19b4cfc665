//! Large messages, slow links and round trips.

use std::io::{BufRead, Read};
use std::thread;
use std::time::Duration;

use socket2::SockRef;

use super::load::*;
use crate::support::*;

/// No stretch of it repeats at a power of two, so a piece that is lost or doubled shows.
fn image() -> Message {
    let stripe: Vec<u8> = (0..250).collect();
    message("camera", stripe.repeat(20_000))
}

#[test]
fn a_5_mb_image_is_delivered_live_from_a_queue_and_retained() {
    let image = image();
    for (broker, version) in each_setup("") {
        let mut live = broker.subscriber(version, "live", "camera", 0);
        let absent = absent_subscriber(&broker, version, "absent", "camera", 2);
        broker.connect(version, "camera").publish(image.clone().qos(2).retained());

        let mut latecomer = broker.subscriber(version, "latecomer", "camera", 1);
        for client in [&mut live, &mut broker.resume(&absent), &mut latecomer] {
            take_each(client, 1, |received| assert!(received.payload == image.payload));
        }
    }
}

#[test]
fn the_log_says_why_an_image_was_too_large() {
    for (broker, version) in each_setup("max_packet_size 2000000") {
        let packet = image().encode(version);
        send_regardless(&mut broker.connect(version, "camera"), &packet);
        let line = broker.await_log("Client camera [");
        let size = format!("{} bytes", packet.len());
        assert!(line.contains(&size) && line.contains("max_packet_size is 2000000"), "{line}");
    }
}

/// A delayed TCP acknowledgement stalls the second of two small writes. Here there is no second
/// write; for other cases the listener's own test shows that Nagle's algorithm is off.
#[test]
fn an_acknowledgement_and_the_message_itself_come_back_in_one_segment() {
    for (broker, version) in each_setup("") {
        let mut client = broker.subscriber(version, "echo", "t", 1);
        for id in 1..=200 {
            let sent = numbered("t", id.into(), 0).id(id);
            let both_bytes = sent.encode(version).len() + 4;
            client.send_message(&sent);
            assert_eq!(client.stream().fill_buf().unwrap().len(), both_bytes);

            let mut packets = [client.receive(), client.receive()];
            packets.sort_by_key(|packet| packet.bytes[0]);
            let Packet::Publish(echo) = packets[0].packet() else { panic!("{packets:?}") };
            assert_eq!(packets[1].bytes, bytes(version, &format!("40 02 {id:04X}")));
            assert_eq!(echo.payload, sent.payload);
            client.acknowledge(&echo.into());
        }
    }
}

const KEEP_ALIVE_SECS: u16 = 2;
/// Together these make three keep-alive periods. Only a stall of thirty steps is a timeout.
const STEPS: usize = 60;
const STEP: Duration = Duration::from_millis(100);

fn over_slow_link(version: Version, client_id: &str) -> Login {
    Login::new(version, client_id).persistent().keep_alive(KEEP_ALIVE_SECS)
}

fn upload_slowly(broker: &TestBroker, version: Version) {
    let image = image().qos(1);
    let packet = image.clone().id(1).encode(version);
    let mut viewer = broker.subscriber(version, "viewer", "camera", 1);
    let mut camera = broker.log_in(&over_slow_link(version, "camera"));
    for piece in packet.chunks(packet.len().div_ceil(STEPS)) {
        thread::sleep(STEP);
        camera.send_bytes(piece);
    }
    camera.expect("40 02 0001").expect_nothing();
    take_each(&mut viewer, 1, |received| assert!(received.payload == image.payload));
    viewer.expect_nothing();
}

/// Like most small clients, this one sends nothing while it is in the middle of a packet.
fn download_slowly(broker: &TestBroker, version: Version) {
    let image = image().qos(1);
    let mut packet = vec![0; image.clone().id(1).encode(version).len()];
    let login = absent_subscriber(broker, version, "viewer", "camera", 1);
    publish_all(broker, [image.clone()]);

    let mut viewer = broker.open(version);
    // Otherwise the buffer would grow to take the image, and the link would not be slow.
    SockRef::from(viewer.stream().get_ref()).set_recv_buffer_size(128 * 1024).unwrap();
    viewer.send_bytes(&over_slow_link(version, "viewer").encode()).expect_accepted(true);
    let piece_bytes = packet.len().div_ceil(STEPS);
    for piece in packet.chunks_mut(piece_bytes) {
        thread::sleep(STEP);
        viewer.stream().read_exact(piece).unwrap();
    }
    let Ok(Some((Packet::Publish(received), _))) = Packet::decode(&packet, version) else {
        panic!("no PUBLISH");
    };
    assert!(!received.dup && received.payload == image.payload);
    viewer.acknowledge(&received.into()).expect_nothing();
    viewer.disconnect();
    broker.resume(&login).expect_nothing();
}

#[test]
fn a_message_may_take_three_keep_alive_periods_in_either_direction() {
    let transfers = [upload_slowly, download_slowly].into_iter();
    let cases = transfers.flat_map(|transfer| each_setup("").map(move |setup| (transfer, setup)));
    concurrently(cases, |(transfer, (broker, version))| {
        transfer(&broker, version);
        assert_never_logged(&broker, "timeout");
    });
}

#[test]
fn a_transfer_that_stands_still_does_time_out() {
    concurrently(each_setup(""), |(broker, version)| {
        let mut camera = broker.log_in(&over_slow_link(version, "camera").keep_alive(1));
        camera.send_bytes(&image().encode(version)[..100_000]);

        let login = absent_subscriber(&broker, version, "viewer", "camera", 1);
        publish_all(&broker, [image().qos(1)]);
        let mut viewer = broker.resume(&login.keep_alive(1));

        for client in [&mut camera, &mut viewer] {
            let address = client.stream().get_ref().local_addr().unwrap();
            broker.await_log(&format!("[{address}] disconnected: exceeded timeout"));
        }
    });
}
