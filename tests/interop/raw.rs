//! The raw client of the protocol tests, which can stop in the middle of an exchange.
#![expect(dead_code, reason = "the protocol tests use the rest")]

#[path = "../../crates/broker/tests/protocol/support/client.rs"]
mod client;
#[path = "../../crates/broker/tests/protocol/support/login.rs"]
mod login;
#[path = "../../crates/broker/tests/protocol/support/message.rs"]
mod message;
#[path = "../../crates/broker/tests/protocol/support/notation.rs"]
mod notation;

pub(crate) use client::Client;
use dunlin_codec::Version::{V3_1, V5};
use dunlin_codec::{Packet, Property, ReasonCode, Version};
pub(crate) use login::Login;
pub(crate) use message::{Message, message};
use notation::bytes;

use crate::harness::{PATIENCE, dial};

#[track_caller]
pub(crate) fn connect(port: u16, login: &Login, session_present: bool) -> Client {
    let mut client = attempt(port, login);
    client.expect_accepted(session_present);
    client
}

/// Sends CONNECT, and waits for nothing.
pub(crate) fn attempt(port: u16, login: &Login) -> Client {
    let mut client = Client::new(dial(port), login.version());
    client.send_bytes(&login.encode());
    client
}
