//! A proxy before a broker, which does as it is told with the packets that the broker sends.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread;

use dunlin_codec::PacketType;

use crate::harness::{dial, read_packet};

/// Returns the proxy's port. `tamper` gets each packet of type `target` with its number from 0,
/// over all connections, and returns the bytes to send in its place, or `None` to hang up.
pub(super) fn start(
    broker_port: u16,
    target: PacketType,
    mut tamper: impl FnMut(usize, Vec<u8>) -> Option<Vec<u8>> + Send + 'static,
) -> u16 {
    let mut numbers = 0..;
    let tamper = Arc::new(Mutex::new(move |packet| tamper(numbers.next()?, packet)));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming() {
            let (client, broker) = (Arc::new(client.unwrap()), Arc::new(dial(broker_port)));
            [&client, &broker].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
            let (from, to) = (client.clone(), broker.clone());
            thread::spawn(move || {
                _ = io::copy(&mut &*from, &mut &*to);
                _ = to.shutdown(Shutdown::Write);
            });
            let tamper = tamper.clone();
            thread::spawn(move || {
                while let Some((packet_type, packet)) = read_packet(&broker)
                    && let Some(bytes) = if packet_type == target {
                        tamper.lock().unwrap()(packet)
                    } else {
                        Some(packet)
                    }
                    && (&*client).write_all(&bytes).is_ok()
                {}
                _ = client.shutdown(Shutdown::Both);
            });
        }
    });
    port
}
