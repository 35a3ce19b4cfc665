//! A client's options.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use dunlin_codec::{Packet, PacketId, Properties, Property, Version};

use crate::auth::AnyAuthenticator;
use crate::driver::{self, Plan};
use crate::session::{Config, Limit, Will};
use crate::shared::{Lifeline, Owner};
use crate::store::SessionStore;
use crate::{
    Address, AuthError, Authenticator, Client, Credentials, Direction, Error, Events, Overflow,
    Publish, Reconnect, Relay, Subscribe, Subscription, Transport, blocking,
};

/// The options of a [`Client`]. A bad option is reported when the client starts.
///
/// ```no_run
/// use dunlin_client::{Client, Publish};
///
/// # async fn example() -> Result<(), dunlin_client::Error> {
/// let builder = Client::builder("mqtt://localhost".parse()?)
///     .client_id("pump-7")
///     .clean_start(false)
///     .will(Publish::new("pumps/7/online", "no").retain(true));
/// let mut commands = builder.subscribe("pumps/7/commands")?;
/// let client = builder.start().await?;
/// # Ok(())
/// # }
/// ```
#[must_use]
pub struct Builder {
    lifeline: Lifeline,
    owner: Arc<Owner>,
    config: Config,
    plan: Plan,
    authenticator: Option<Box<dyn AnyAuthenticator>>,
}

impl Builder {
    pub(crate) fn new(address: Address) -> Self {
        let owner = Arc::new(Owner::default());
        let lifeline = Lifeline::new(&owner.shared);
        let (config, plan) = (Config::default(), Plan::new(address));
        Self { lifeline, owner, config, plan, authenticator: None }
    }

    /// Adds a server to try when the earlier ones fail.
    pub fn fallback(mut self, address: Address) -> Self {
        self.plan.addresses.push(address);
        self
    }

    /// Sets how connections are opened: TLS, a proxy, or a connector of the caller's own.
    pub fn transport(mut self, transport: Transport) -> Self {
        self.plan.transport = transport;
        self
    }

    /// Speaks only this version. The default is 5.0, and 3.1.1 once a server has refused that.
    pub fn version(mut self, version: Version) -> Self {
        self.config.version = Some(version);
        self
    }

    /// Sets the client id. The default is empty, for the server to choose; in 3.1 it is random.
    pub fn client_id(mut self, client_id: impl Into<String>) -> Self {
        self.config.client_id = client_id.into();
        self
    }

    /// Sets whether the first connection discards the session that the server has for this client
    /// id, as it does by default. With `false` the session is persistent: the server keeps its
    /// subscriptions and collects its messages while the client is away.
    pub fn clean_start(mut self, clean_start: bool) -> Self {
        self.config.clean_start = Some(clean_start);
        self
    }

    /// Sets for how long a 5.0 server keeps the session after a connection ends, rounded up to whole
    /// seconds. Any time above zero makes the session persistent. The default is zero after a clean
    /// start, and otherwise for ever.
    pub fn session_expiry(mut self, expiry: Duration) -> Self {
        self.config.session_expiry_secs = Some(whole_secs(expiry).try_into().unwrap_or(u32::MAX));
        self
    }

    /// Sets after how much silence the client pings, and how long it then waits for an answer:
    /// 60 seconds by default, at most 65,535, and zero for no pings. A 5.0 server may overrule it.
    pub fn keep_alive(mut self, keep_alive: Duration) -> Self {
        self.config.keep_alive_secs = whole_secs(keep_alive).try_into().unwrap_or(u16::MAX);
        self
    }

    /// Sets the message that the server publishes if the connection ends without a disconnect.
    pub fn will(mut self, will: Publish<'_>) -> Self {
        self.config.will = Some(will.as_will().map(Will::from));
        self
    }

    /// Sets the user name and password, in place of any in the addresses.
    pub fn credentials(mut self, credentials: Credentials) -> Self {
        self = self.credentials_with(move || std::future::ready(Ok(credentials.clone())));
        self.plan.renews_credentials = false;
        self
    }

    /// Asks `source` for the credentials before each attempt, as tokens that expire need.
    ///
    /// An error from it fails that attempt only. A server's refusal of the credentials ends the
    /// client when `source` gives the same ones again.
    pub fn credentials_with<F>(mut self, mut source: impl FnMut() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Credentials, AuthError>> + Send + 'static,
    {
        self.plan.credentials = Some(Box::new(move || Box::pin(source())));
        self.plan.renews_credentials = true;
        self
    }

    /// Uses extended authentication, which needs 5.0.
    pub fn authenticator(mut self, authenticator: impl Authenticator) -> Self {
        self.config.auth_method = Some(authenticator.method().to_owned());
        self.config.has_authenticator = true;
        self.authenticator = Some(Box::new(authenticator));
        self
    }

    /// Adds a 5.0 property to CONNECT. One that has an option here sets that option.
    pub fn property(mut self, property: Property<'_>) -> Self {
        self.config.set_property(property);
        self
    }

    /// Adds several 5.0 properties to CONNECT.
    pub fn properties(self, properties: Properties<'_>) -> Self {
        properties.iter().fold(self, Self::property)
    }

    /// Sets when to connect again, or that the client never does.
    pub fn reconnect(mut self, reconnect: Reconnect) -> Self {
        self.plan.reconnect = reconnect;
        self
    }

    /// Sets how long an attempt may take, up to its CONNACK. The default is 30 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.plan.connect_timeout = timeout;
        self
    }

    /// Sets how many messages, and how many bytes of them, may wait to be sent. The default is
    /// 10,000 and 16 MiB. An empty queue takes a message of any size.
    pub fn queue_limit(mut self, messages: usize, bytes: usize) -> Self {
        self.config.queue = Limit::new(messages, bytes);
        self
    }

    /// Sets what a publish does when the queue is full. By default it waits.
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.config.overflow = overflow;
        self
    }

    /// Sets how many messages may be sent and not yet acknowledged, unless a 5.0 server allows
    /// fewer. The default is 1,024. A 3.x server cannot announce its limit, so by default a message
    /// at QoS 2 waits there while 20 are in flight.
    pub fn max_in_flight(mut self, messages: u16) -> Self {
        self.config.max_in_flight = Some(messages);
        self
    }

    /// Sets how many messages, and how many bytes of them, may wait in each [`Subscription`] before
    /// it drops those at QoS 0. The default is 65,536 and 16 MiB.
    ///
    /// Those at QoS 1 and 2 may take 64 MiB more. Then the network is left unread, unless the client
    /// awaits an answer and the server has kept within [`receive_maximum`](Self::receive_maximum).
    pub fn buffer_limit(mut self, messages: usize, bytes: usize) -> Self {
        self.config.buffer = Limit::new(messages, bytes);
        self
    }

    /// Sets whether a full [`Subscription`] stops all reading from the network, in place of dropping
    /// messages at QoS 0. That holds up the other subscriptions and every receipt, so it suits a
    /// program that only passes one stream on. It reads on to reach a SUBACK or UNSUBACK, and drops
    /// only what is then 64 MiB above the limit. The default is `false`.
    pub fn pause_when_full(mut self, pause: bool) -> Self {
        self.config.pause_when_full = pause;
        self
    }

    /// Sets whether a message is acknowledged only by [`Message::ack`](crate::Message::ack), so that
    /// a persistent session gets it again if the program dies first. The default is `false`.
    pub fn manual_acks(mut self, manual: bool) -> Self {
        self.config.manual_acks = manual;
        self
    }

    /// Sets how many unacknowledged messages a 5.0 server may send. The default is 1,024.
    pub fn receive_maximum(self, messages: u16) -> Self {
        self.property(Property::ReceiveMaximum(messages))
    }

    /// Sets the largest packet to receive. The default is 64 MiB. A 5.0 server holds larger messages
    /// back; from a 3.x server they are skipped, with an [`Event::Oversized`](crate::Event).
    pub fn max_packet_size(self, bytes: u32) -> Self {
        self.property(Property::MaximumPacketSize(bytes))
    }

    /// Uses up to `aliases` 5.0 Topic Aliases in each direction, to shorten the packets of topics
    /// that repeat. The default is none.
    pub fn topic_aliases(mut self, aliases: u16) -> Self {
        self.config.outgoing_aliases = aliases;
        self.property(Property::TopicAliasMaximum(aliases))
    }

    /// Sets whether a 5.0 SUBSCRIBE without a Subscription Identifier is given one, as it is by
    /// default. They tell which subscription a message is for where filters overlap, and they show
    /// among the properties of messages. Without them, messages are matched by topic alone.
    pub fn subscription_identifiers(mut self, assign: bool) -> Self {
        self.config.assigns_subscription_ids = assign;
        self
    }

    /// Sets whether a 3.x CONNECT announces a bridge, by protocol level 0x83 or 0x84. Servers that
    /// know it treat every subscription as no-local and retain-as-published. If a server refuses
    /// the level, the client goes on without it.
    pub fn bridge(mut self, bridge: bool) -> Self {
        self.config.bridge = bridge;
        self
    }

    /// Keeps the session in `store`, and sends what an earlier run left there. It needs a client id,
    /// and turns the default of [`clean_start`](Self::clean_start) to `false`.
    pub fn store(mut self, store: impl SessionStore) -> Self {
        self.config.has_store = true;
        self.plan.store = Some(Box::new(store));
        self
    }

    /// Shows `observer` every packet as it is queued for the network or arrives from it.
    ///
    /// It runs while the session is locked: it must be quick, and it deadlocks if it uses the client.
    pub fn observe(
        mut self,
        observer: impl FnMut(Direction, &Packet<'_>) + Send + 'static,
    ) -> Self {
        self.config.observer = Some(Box::new(observer));
        self
    }

    /// Declares a subscription before there is a connection. It is sent with the first, and takes
    /// its share of a resumed session's backlog.
    ///
    /// # Errors
    ///
    /// A filter or a property is invalid.
    pub fn subscribe(&self, subscribe: impl Into<Subscribe>) -> Result<Subscription, Error> {
        Subscription::open(&self.owner, subscribe.into())
    }

    /// For `dunlin-broker` alone, and no part of this crate's API.
    ///
    /// Leaves messages and their acknowledgements to the caller, who has unfinished exchanges under
    /// the identifiers `in_use`. What a lost connection leaves unfinished is the caller's to take up
    /// with another client, so this sets [`Reconnect::never`].
    #[doc(hidden)]
    pub fn relay(&mut self, in_use: impl IntoIterator<Item = PacketId>) -> Relay {
        self.plan.reconnect = Reconnect::never();
        self.owner.shared.lock().start_relaying(in_use.into_iter());
        Relay(Arc::clone(&self.owner.shared))
    }

    /// The client's events from its start.
    pub fn events(&self) -> Events {
        self.owner.shared.lock().events()
    }

    /// Starts the client and waits for its first connection. Cancel-safe: dropping the future ends
    /// the client.
    ///
    /// # Errors
    ///
    /// Those of [`start`](Self::start), or the last failure once each address has been tried.
    pub async fn connect(mut self) -> Result<Client, Error> {
        self.plan.must_connect_at_once = true;
        let client = self.start().await?;
        let shared = &client.owner.shared;
        let unless_connected = Lifeline::new(shared);
        shared.until(&shared.status, |session| session.first_connection()).await?;
        unless_connected.release();
        Ok(client)
    }

    /// Starts the client without waiting for the network. It connects in the background, on the
    /// current tokio runtime, which must have I/O and time enabled.
    ///
    /// # Errors
    ///
    /// An option is invalid, or the store cannot be read.
    pub async fn start(self) -> Result<Client, Error> {
        let Self { lifeline, owner, config, mut plan, authenticator } = self;
        let shared = &owner.shared;
        let prepared = async {
            shared.lock().configure(config)?;
            if let Some(store) = &mut plan.store {
                let entries = store.load().await.map_err(Error::store)?;
                shared.lock().restore(entries).map_err(Error::store)?;
            }
            Ok(())
        };
        prepared.await.inspect_err(|error: &Error| shared.lock().end(error.clone()))?;
        if let Some(authenticator) = authenticator {
            shared.authenticator.get_or_init(|| authenticator.into());
        }
        tokio::spawn(driver::run(Arc::clone(shared), plan, lifeline));
        Ok(Client { owner })
    }

    /// Does what [`connect`](Self::connect) does, with a thread of its own in place of a runtime.
    pub fn connect_blocking(self) -> Result<blocking::Client, Error> {
        blocking::Client::launch(self.connect())
    }

    /// Does what [`start`](Self::start) does, with a thread of its own in place of a runtime.
    pub fn start_blocking(self) -> Result<blocking::Client, Error> {
        blocking::Client::launch(self.start())
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("addresses", &self.plan.addresses)
            .field("client_id", &self.config.client_id)
            .finish_non_exhaustive()
    }
}

/// Rounds up, since zero has a meaning of its own.
fn whole_secs(duration: Duration) -> u64 {
    duration.as_secs().saturating_add(u64::from(duration.subsec_nanos() > 0))
}
