//! An embeddable MQTT 3.1, 3.1.1 and 5.0 broker.
//!
//! Build a [`Config`], in the syntax of `mosquitto.conf`, and start a [`Broker`] with it. Its
//! [`Handle`] publishes and subscribes from the same process.
//!
//! The API is what this documentation shows. Items marked `#[doc(hidden)]` are public only for the
//! `dunlin` program, and may change or go in any release.

mod abuse;
mod access;
#[cfg_attr(not(feature = "console"), path = "admin/absent.rs")]
mod admin;
mod alarm;
pub mod bans;
mod bounds;
#[cfg_attr(not(feature = "bridges"), path = "bridge/absent.rs")]
mod bridge;
mod broker;
mod check;
#[cfg_attr(not(feature = "cluster"), path = "cluster/absent.rs")]
mod cluster;
mod config;
mod console;
mod engine;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod handle;
pub mod hooks;
mod in_process;
mod inspect;
mod journal;
#[doc(hidden)]
pub mod log;
mod net;
mod printable;
mod reload;
mod seldom;
#[cfg(test)]
mod simulation;
mod store;

#[doc(hidden)]
pub use access::PasswordScheme;
pub use alarm::Failure;
pub use broker::{Broker, StartError};
pub use config::{Config, ConfigBuilder, ConfigError};
pub use console::Console;
pub use dunlin_codec::QoS;
pub use handle::{Handle, HandleError, Message, Subscription};
#[doc(hidden)]
pub use inspect::{StoreReport, check_store};
pub use reload::ReloadError;
