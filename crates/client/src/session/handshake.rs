//! The start and the loss of a connection.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use dunlin_codec::{ConnAck, Connect, Packet, Properties, Property, ReasonCode, Version};

use super::aliases::OutgoingAliases;
use super::input::{Input, Violation};
use super::keep_alive::KeepAlive;
use super::limits::ServerLimits;
use super::{Config, Phase, Session, random};
use crate::event::Accepted;
use crate::properties::find;
use crate::{Address, Connection, Credentials, Error, Event, Outcome};

/// What one connection hands on to the next.
#[derive(Default)]
pub(super) struct History {
    has_connected: bool,
    assigned_client_id: Option<String>,
    /// A CONNECT went unanswered. If it made the server start a new session, the next CONNACK
    /// reports that empty one as present.
    is_in_doubt: bool,
    /// The server that is being connected to.
    address: Option<Address>,
    /// The server of the last connection. Another may have a session, and yet not that one.
    last_address: Option<Address>,
}

impl Session {
    pub(crate) fn configure(&mut self, mut config: Config) -> Result<(), Error> {
        let version = config.version.unwrap_or(Version::V5);
        config.check(version)?;
        if version == Version::V3_1 && config.client_id.is_empty() {
            // 3.1 asks for 1 to 23 characters.
            config.client_id = format!("dunlin{:016x}", random());
        }
        self.output.version = version;
        self.config = config;
        // A trial, so that a bad will or property is reported without a network.
        self.send_connect(&Credentials::default(), &[])?;
        self.output.discard();
        self.output.observer = self.config.observer.take();
        Ok(())
    }

    /// Whether the server keeps the session between connections.
    pub(super) fn is_persistent(&self) -> bool {
        !self.config.starts_clean()
            || (self.output.version == Version::V5 && self.config.session_expiry_secs() > 0)
    }

    fn connects_clean(&self) -> bool {
        if self.history.has_connected { !self.is_persistent() } else { self.config.starts_clean() }
    }

    fn announces_bridge(&self) -> bool {
        self.config.bridge && self.output.version != Version::V5
    }

    fn client_id(&self) -> &str {
        self.history.assigned_client_id.as_deref().unwrap_or(&self.config.client_id)
    }

    /// A network connection is open. CONNECT is its first packet, and nothing but AUTH follows
    /// before the CONNACK. [MQTT-3.1.0-1] [MQTT5-3.1.0-1] [MQTT5-3.1.2-30]
    pub(crate) fn connect(
        &mut self,
        address: &Address,
        credentials: &Credentials,
        auth_data: &[u8],
    ) -> Result<(), Error> {
        self.send_connect(credentials, auth_data)?;
        self.history.address = Some(address.clone());
        self.phase = Phase::Connecting;
        Ok(())
    }

    fn send_connect(&mut self, credentials: &Credentials, auth_data: &[u8]) -> Result<(), Error> {
        let config = &self.config;
        let mut properties = config.properties.clone();
        let (expiry_secs, aliases) = (config.session_expiry_secs(), config.incoming_aliases);
        let own = [
            (expiry_secs > 0).then_some(Property::SessionExpiryInterval(expiry_secs)),
            Some(Property::ReceiveMaximum(config.receive_maximum)),
            Some(Property::MaximumPacketSize(config.max_packet_size)),
            (aliases > 0).then_some(Property::TopicAliasMaximum(aliases)),
            config.auth_method.as_deref().map(Property::AuthenticationMethod),
            (!auth_data.is_empty()).then_some(Property::AuthenticationData(auth_data)),
        ];
        own.into_iter().flatten().for_each(|property| properties.push(property));
        let will = config.will.as_ref().map(Result::as_ref).transpose().map_err(Error::clone)?;
        let client_id = self.client_id().to_owned();
        self.output.try_send(&Packet::Connect(Connect {
            version: self.output.version,
            bridge: self.announces_bridge(),
            clean_start: self.connects_clean(),
            keep_alive_secs: config.keep_alive_secs,
            client_id: &client_id,
            will: will.map(|will| will.as_packet()),
            username: credentials.username.as_deref(),
            password: credentials.password.as_deref(),
            properties: properties.checked()?,
        }))
    }

    pub(super) fn on_connack(&mut self, connack: ConnAck<'_>, now: Instant) -> Result<(), Error> {
        let ConnAck { session_present, reason, properties } = connack;
        if reason != ReasonCode::SUCCESS {
            self.phase = Phase::Leaving;
            return Err(Error::Refused(Outcome::new(reason, properties)));
        }
        // Asking for no clean start is the application's word that it has a session. [MQTT5-3.2.2-4]
        if session_present && self.connects_clean() {
            return Err(self.violated(Violation::new("a session is present after a clean start")));
        }
        if !self.awaits_proof(connack)? {
            self.go_online(session_present, properties, now);
        }
        Ok(())
    }

    pub(super) fn go_online(&mut self, is_present: bool, connack: Properties<'_>, now: Instant) {
        let version = self.output.version;
        // 3.1 does not say, so the session is resumed on trust.
        let is_resumed = is_present || (version == Version::V3_1 && !self.connects_clean());
        let address = self.history.address.take().expect("a CONNACK follows a CONNECT");
        let last_address = self.history.last_address.replace(address.clone());
        let has_moved = last_address.is_some_and(|last| last != address);
        let is_certain = is_present && !self.history.is_in_doubt && !has_moved;
        (self.history.has_connected, self.history.is_in_doubt) = (true, false);
        self.phase = Phase::Online;
        self.limits = ServerLimits::new(connack);
        let aliases = self.config.outgoing_aliases.min(self.limits.topic_aliases);
        self.outbox.aliases = OutgoingAliases::new(aliases);
        // [MQTT5-3.1.2-21] [MQTT5-3.2.2-21]
        let keep_alive_secs =
            find!(connack, ServerKeepAlive).unwrap_or(self.config.keep_alive_secs);
        self.keep_alive = KeepAlive::new(keep_alive_secs, now);

        let assigned = find!(connack, AssignedClientIdentifier);
        let client_id = assigned.unwrap_or(self.client_id()).to_owned();
        if assigned.is_some() && self.is_persistent() {
            self.history.assigned_client_id = Some(client_id.clone());
        }
        self.responses.choose_topic(find!(connack, ResponseInformation), &client_id);

        if is_resumed {
            self.resume_flights();
        } else {
            self.restart_flights();
        }
        self.restart_acks(is_resumed, is_certain);
        self.restart_requests(is_resumed, is_certain);

        let connection = Connection(Arc::new(Accepted {
            address,
            version,
            client_id,
            is_bridge: self.announces_bridge(),
            session_present: is_present,
            properties: connack.into(),
        }));
        self.connection = Some(connection.clone());
        self.emit(Event::Connected(connection));
        (self.signals.status, self.signals.progress) = (true, true);
    }

    /// The network connection is gone, for whatever cause. Returns whether it had been accepted.
    pub(crate) fn handle_close(&mut self, error: &Error) -> bool {
        self.history.is_in_doubt |= self.phase == Phase::Connecting;
        self.phase = Phase::Offline;
        let unwritten = self.output.discard();
        self.ending.count_unwritten(unwritten);
        self.input = Input::default();
        self.acks.forget_order();
        self.abort_authentication(error);
        (self.signals.status, self.signals.progress) = (true, true);
        self.connection.take().is_some()
    }

    /// After a refusal of the protocol level, steps down to one that the options allow, if any.
    pub(crate) fn fall_back(&mut self) -> bool {
        if self.output.version != Version::V5 {
            return mem::take(&mut self.config.bridge);
        }
        let may = self.config.version.is_none() && self.config.check(Version::V3_1_1).is_ok();
        if may {
            self.output.version = Version::V3_1_1;
        }
        may
    }

    pub(crate) fn first_connection(&self) -> Option<Result<(), Error>> {
        if self.history.has_connected { Some(Ok(())) } else { self.ended().cloned().map(Err) }
    }
}
