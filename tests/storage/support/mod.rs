//! The program's harness and the protocol tests' raw client, put together for a broker with a store.
//!
//! A message that is on disk only may be overtaken by the answer to a PINGREQ. So where a stored
//! queue must hold nothing more, a test adds a last message to it and expects that next.
#![allow(dead_code, unused_imports)]

mod broker;
#[path = "../../../crates/broker/tests/protocol/support/client.rs"]
mod client;
#[path = "../../program/harness.rs"]
mod harness;
mod link;
#[path = "../../../crates/broker/tests/protocol/support/login.rs"]
mod login;
#[path = "../../../crates/broker/tests/protocol/support/message.rs"]
mod message;
#[path = "../../../crates/broker/tests/protocol/support/notation.rs"]
mod notation;
mod numbered;
#[path = "../../../crates/broker/tests/protocol/support/stand_in.rs"]
mod stand_in;
mod streams;
mod tally;

use std::thread;
use std::time::{Duration, Instant};

pub(crate) use broker::{Broker, DataDir, STOPS, Stop};
pub(crate) use client::Client;
pub(crate) use dunlin_codec::Property::*;
pub(crate) use dunlin_codec::Version::{V3_1, V3_1_1, V5};
pub(crate) use dunlin_codec::{Packet, Property, ReasonCode, Version};
pub(crate) use harness::{Dunlin, PATIENCE, PROGRAM, Vacancy};
pub(crate) use link::{Link, PUBACK, PUBCOMP, PUBREC, PUBREL};
pub(crate) use login::Login;
pub(crate) use message::{Message, message};
use notation::bytes;
pub(crate) use numbered::{number_of, numbered};
pub(crate) use stand_in::StandIn;
pub(crate) use streams::{Publisher, Subscriber};
pub(crate) use tally::{Flaw, Tally};

pub(crate) fn persistent(version: Version, client_id: &str) -> Login {
    Login::new(version, client_id).persistent()
}

/// Polls for what the broker does not announce, such as a change to a file.
#[track_caller]
pub(crate) fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !has_happened() {
        assert!(Instant::now() < deadline, "still waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
