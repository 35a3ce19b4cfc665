//! An MQTT 3.1, 3.1.1 and 5.0 client with no event loop to poll.
//!
//! ```no_run
//! use dunlin_client::{Client, Publish, QoS};
//!
//! # async fn example() -> Result<(), dunlin_client::Error> {
//! let client = Client::connect("mqtt://localhost").await?;
//! let mut lamps = client.subscribe("hall/+").await?;
//!
//! let receipt = client.publish(Publish::new("hall/lamp", "on").qos(QoS::AtLeastOnce)).await?;
//! receipt.await?; // The server has acknowledged this very message.
//!
//! println!("{}", lamps.recv().await?.topic());
//! client.disconnect().await
//! # }
//! ```
//!
//! A [`Client`] is a handle on a task that keeps the connection: it pings, reconnects, sends again
//! what was not acknowledged, and subscribes again if the server has forgotten. [`Builder`] has the
//! options, and [`blocking::Client`] serves programs without an asynchronous runtime.
//!
//! - Each publish has its own [`Receipt`]. Publishes pipeline: await the receipts later, or never.
//! - Each [`Subscription`] is a `Stream` of its own messages.
//! - Every buffer has a bound, and whatever a bound drops is counted in [`Stats`].
//! - Every future is cancel-safe, and says what happens if it is dropped.
//! - With a [`store::SessionStore`], unsent messages survive a crash of the program.
//!
//! One API serves all three versions. Properties and subscription options that only 5.0 has room for
//! are left out of the packets of 3.1 and 3.1.1.
#![forbid(unsafe_code)]

mod address;
mod auth;
pub mod blocking;
mod body;
mod builder;
mod client;
mod disconnect;
mod driver;
mod error;
mod event;
mod message;
mod outcome;
mod policy;
mod properties;
mod publish;
mod receipt;
mod relay;
#[cfg(test)]
mod script;
mod session;
mod shared;
pub mod store;
mod subscribe;
mod subscription;
#[cfg(test)]
mod tests;
mod transport;

pub use address::{Address, AddressError};
pub use auth::{AuthError, Authenticator, Credentials};
pub use builder::Builder;
pub use bytes::Bytes;
pub use client::Client;
pub use disconnect::Disconnect;
pub use dunlin_codec::{
    Packet, Properties, PropertiesBuf, Property, QoS, ReasonCode, RetainHandling, TopicName,
    Version,
};
#[cfg(feature = "tls")]
pub use dunlin_tls::{Client as Tls, ClientBuilder as TlsBuilder, Error as TlsError};
pub use error::Error;
pub use event::{Connection, Direction, Event, Events, Stats};
pub use message::Message;
pub use outcome::Outcome;
pub use policy::{Overflow, Reconnect};
pub use publish::Publish;
pub use receipt::Receipt;
#[doc(hidden)]
pub use relay::Relay;
pub use subscribe::{Subscribe, Unsubscribe};
pub use subscription::Subscription;
pub use transport::{Connector, Socks5, Transport, TransportError, TransportErrorKind};
