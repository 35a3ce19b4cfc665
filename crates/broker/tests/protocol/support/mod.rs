//! A broker to test, a raw client, and a notation for packets.
//!
//! # Proving that nothing came
//!
//! The broker hands a message to its receivers' workers before it acknowledges it or answers a
//! later PINGREQ. [`Client::publish`] waits for one of those, so [`Client::expect_nothing`] on a
//! receiver after it needs no sleep. The one exception is retained messages that race from
//! different workers.
//!
//! # On a cluster
//!
//! `.ci/protocol-on-cluster` runs the same tests with their clients spread over three nodes. The
//! barrier above holds there too.
#![allow(dead_code, unused_imports)]

mod broker;
mod client;
mod cluster;
mod log;
mod login;
mod message;
mod nats_api;
mod notation;
mod stand_in;

use std::time::Duration;

pub(crate) use broker::{TestBroker, each_version};
pub(crate) use client::{Client, Received, property_list};
pub(crate) use dunlin_codec::Property::*;
pub(crate) use dunlin_codec::Version::{V3_1, V3_1_1, V5};
pub(crate) use dunlin_codec::{Packet, Property, ReasonCode, Version};
pub(crate) use login::Login;
pub(crate) use message::{Message, message};
pub(crate) use notation::bytes;
pub(crate) use stand_in::StandIn;

pub(crate) const VERSIONS: [Version; 3] = [V3_1, V3_1_1, V5];

/// How long anything is awaited. It only turns a hang into a failure.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
