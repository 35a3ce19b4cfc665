//! The store when the process is short of file descriptors.
#![cfg(target_os = "linux")]

use std::{fs, thread};

use rlimit::{Resource, prlimit};

use crate::support::*;

/// Several segments of the log.
const COUNT: u64 = 200;
const PAYLOAD_BYTES: usize = 50_000;

fn limit_open_files(broker: &Broker, most: u64) {
    let hard = Resource::NOFILE.get_hard().unwrap();
    prlimit(broker.process.pid().as_raw(), Resource::NOFILE, Some((most, hard)), None).unwrap();
}

#[test]
fn it_waits_for_one_and_loses_nothing() {
    let (dir, reader) = (DataDir::new(), persistent(V5, "reader"));
    let mut broker = dir.start(&[]);
    broker.leave_subscribed(&reader, "t", 1);
    let mut writer = broker.link(&Login::new(V5, "writer"));
    limit_open_files(&broker, 0);
    thread::scope(|scope| {
        scope.spawn(|| _ = writer.publish_series("t", 0..COUNT, PAYLOAD_BYTES));
        broker.await_log("The store waits for a file descriptor");
        limit_open_files(&broker, 1000);
    });
    broker.link(&reader).take_series(0..COUNT);
    broker.stop(Stop::Clean);
}

#[cfg(feature = "websocket")]
#[test]
fn downloads_do_not_take_those_that_are_kept_for_it() {
    use std::io::{BufRead, BufReader, Write};
    use std::net::{Ipv4Addr, TcpStream};

    let (dir, site, web) = (DataDir::new(), tempfile::tempdir().unwrap(), Vacancy::new());
    fs::File::create(site.path().join("big")).unwrap().set_len(1 << 30).unwrap();
    let listener = format!("listener={} 127.0.0.1", web.port);
    let http_dir = format!("http_dir={}", site.path().display());
    let broker = dir.start(&["connect_timeout=600", &listener, "protocol=websockets", &http_dir]);
    limit_open_files(&broker, 128);
    let dial = |_| TcpStream::connect((Ipv4Addr::LOCALHOST, web.port)).unwrap();
    let readers = Vec::from_iter((0..60).map(dial));
    let answers = Vec::from_iter(readers.iter().filter_map(|mut stream| {
        stream.write_all(b"GET /big HTTP/1.1\r\nHost: localhost\r\n\r\n").ok()?;
        BufReader::new(stream).lines().next()?.ok()
    }));
    assert!(answers[0].contains(" 200 "), "{answers:?}");
    let open = fs::read_dir(format!("/proc/{}/fd", broker.process.pid())).unwrap().count();
    assert!(open <= 100, "{open} are open after {answers:?}");
}
