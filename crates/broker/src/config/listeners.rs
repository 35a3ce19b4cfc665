//! Which listeners a configuration calls for, and the options that each ends up with.

use std::net::IpAddr;
use std::sync::Arc;

use dunlin_codec::{QoS, Version};

use super::access::ALL_VERSIONS;
use super::draft::{Draft, Security, set_once};
use super::options::{Action, Spec, Unset, store};
use super::plugins::PluginId;
use super::report::Place;
use super::{Family, Host, IdentitySettings, ListenAddress, Listener, TlsSettings, WebSettings};
use crate::bans::AddressRange;

const DEFAULT_PORT: u16 = 1883;
/// Linux cuts a longer name short, and so might take it for another device's.
const MAX_INTERFACE_BYTES: usize = 15;

pub(super) struct DeclaredListener {
    pub(super) address: ListenAddress,
    pub(super) options: ListenerOptions,
    pub(super) place: Place,
}

#[derive(Clone, PartialEq)]
pub(super) struct ListenerOptions {
    pub(super) family: Option<Family>,
    pub(super) interface: Option<String>,
    pub(super) max_connections: usize,
    pub(super) allowed_addresses: Vec<AddressRange>,
    pub(super) max_qos: QoS,
    pub(super) max_topic_alias: u16,
    pub(super) max_topic_alias_broker: u16,
    pub(super) use_username_as_clientid: bool,
    pub(super) versions: Vec<Version>,
    pub(super) mount_point: Option<Arc<str>>,
    pub(super) tls: TlsSettings,
    pub(super) web: WebSettings,
    /// `listener_allow_anonymous` and `listener_auto_id_prefix`, which beat every other setting.
    pub(super) overrides: Security,
    /// Used instead of the global ones under `per_listener_settings true`.
    pub(super) security: Security,
    pub(super) plugins: Vec<PluginId>,
    /// Such a listener is skipped, with all its options.
    pub(super) is_http_api: bool,
}

impl Default for ListenerOptions {
    fn default() -> Self {
        Self {
            family: None,
            interface: None,
            max_connections: usize::MAX,
            allowed_addresses: Vec::new(),
            max_qos: QoS::ExactlyOnce,
            max_topic_alias: 10,
            max_topic_alias_broker: 10,
            use_username_as_clientid: false,
            versions: ALL_VERSIONS.into(),
            mount_point: None,
            tls: TlsSettings::default(),
            web: WebSettings::default(),
            overrides: Security::default(),
            security: Security::default(),
            plugins: Vec::new(),
            is_http_api: false,
        }
    }
}

impl ListenerOptions {
    /// Whether a listener without these options would let in more than they say.
    fn restricts_clients(&self) -> bool {
        self.web.restricts_access()
            || self.interface.is_some()
            || !self.allowed_addresses.is_empty()
            || self.security.rates.are_limited()
            || self.mount_point.is_some()
            || self.use_username_as_clientid
            || self.overrides.allow_anonymous == Some(false)
            || !ALL_VERSIONS.iter().all(|version| self.versions.contains(version))
    }

    /// Whether Mosquitto 2.0 opens port 1883 for these options, beside the explicit listeners.
    fn open_default_listener(&self) -> bool {
        self.family.is_some()
            || self.max_connections != usize::MAX
            || self.max_qos != QoS::ExactlyOnce
            || self.web.is_websocket
            || self.security.allow_zero_length_clientid == Some(false)
    }
}

impl Draft {
    pub(super) fn settle_listeners(&mut self, local_ports: &[u16]) -> Vec<Listener> {
        let is_local =
            self.listeners.is_empty() && self.port.is_none() && self.bind_address.is_none();
        let declared = if is_local {
            self.local_listeners(local_ports)
        } else {
            if !local_ports.is_empty() {
                let warning = "the port given with -p is not opened: listeners are configured";
                self.report.at(&Place::Elsewhere).warn(warning);
            }
            let default_listener = self.take_default_listener();
            std::mem::take(&mut self.listeners).into_iter().chain(default_listener).collect()
        };
        let mut listeners: Vec<Listener> = Vec::new();
        for one in declared.iter().filter(|one| !one.options.is_http_api) {
            let listener = self.settle_listener(one, is_local);
            let has_any_port = matches!(listener.address, ListenAddress::Tcp { port: 0, .. });
            if !has_any_port && listeners.iter().any(|earlier| earlier.has_socket_of(&listener)) {
                self.report.at(&one.place).problem("another listener has this address; remove one");
            }
            listeners.push(listener);
        }
        if listeners.is_empty() {
            self.report.at(&Place::Elsewhere).problem("no listener speaks MQTT; add one");
        } else if !is_local {
            self.warn_if_all_are_refused(&listeners);
        }
        listeners
    }

    /// With no listener configured, only this machine can connect, and needs no credentials.
    fn local_listeners(&mut self, ports: &[u16]) -> Vec<DeclaredListener> {
        let (mut options, place) = self.default_listener.take().unwrap_or_default();
        if options.interface.take().is_some() {
            self.report.at(&place).warn("bind_interface: has no effect without a `listener`");
        }
        let declare = |&port| DeclaredListener {
            address: ListenAddress::Tcp { host: Host::Loopback, port, family: None },
            options: options.clone(),
            place: Place::Elsewhere,
        };
        if ports.is_empty() { &[DEFAULT_PORT] } else { ports }.iter().map(declare).collect()
    }

    fn warn_if_all_are_refused(&mut self, listeners: &[Listener]) {
        let refuses_all = (listeners.iter()).all(|listener| {
            !listener.allow_anonymous
                && !listener.identity.checks_passwords()
                && !listener.tls.names_users()
        });
        if refuses_all && self.config.hooks.is_none() && self.security.allow_anonymous.is_none() {
            self.report.at(&Place::Elsewhere).warn(
                "every client will be refused: once a listener is configured, anonymous access \
                 needs `allow_anonymous true`",
            );
        }
    }

    /// The listener that `port`, `bind_address` or options outside any `listener` call for.
    fn take_default_listener(&mut self) -> Option<DeclaredListener> {
        let (options, place) = self.default_listener.take().unwrap_or_default();
        if self.port.is_none() && self.bind_address.is_none() {
            let remedy = "move it below the `listener` line that it is meant for";
            let report = self.report.at(&place);
            if options.security.identity != IdentitySettings::default()
                || !options.plugins.is_empty()
            {
                report.problem(format_args!(
                    "a plugin, or with `per_listener_settings true` an option such as \
                     password_file, protects nothing before the first `listener`; {remedy}"
                ));
                return None;
            }
            if options.restricts_clients() {
                report.problem(format_args!("options from here on guard no listener; {remedy}"));
                return None;
            }
            if options.tls != TlsSettings::default() {
                report.problem(format_args!(
                    "a TLS option before the first `listener` protects no listener; {remedy}"
                ));
                return None;
            }
            if !options.open_default_listener() {
                if options != ListenerOptions::default() {
                    report.warn(format_args!("this option belongs to no listener; {remedy}"));
                }
                return None;
            }
            let cause = format!(
                "a listener option before any `listener` opens port {DEFAULT_PORT} on every address"
            );
            let port_is_taken = (self.listeners.iter())
                .any(|one| matches!(one.address, ListenAddress::Tcp { port: DEFAULT_PORT, .. }));
            if port_is_taken {
                report
                    .problem(format_args!("{cause}, where there is a listener already; {remedy}"));
                return None;
            }
            report.warn(format_args!("{cause}; if that is not wanted, {remedy}"));
        }
        let host = self.bind_address.take().unwrap_or(Host::Any);
        let port = self.port.unwrap_or(DEFAULT_PORT);
        let address = ListenAddress::Tcp { host, port, family: None };
        Some(DeclaredListener { address, options, place })
    }

    fn settle_listener(&mut self, declared: &DeclaredListener, is_local: bool) -> Listener {
        let address = self.settle_address(declared);
        let options = &declared.options;
        let security = if self.per_listener_settings { &options.security } else { &self.security };
        let overrides = &options.overrides;
        let prefix = overrides.auto_id_prefix.as_deref().or(security.auto_id_prefix.as_deref());
        let mut identity = security.identity.clone();
        self.plugins.apply(&options.plugins, &mut identity, &mut self.report);
        let listener = Listener {
            address,
            interface: options.interface.clone(),
            allow_anonymous: overrides
                .allow_anonymous
                .or(security.allow_anonymous)
                .unwrap_or(is_local),
            allow_zero_length_clientid: security.allow_zero_length_clientid.unwrap_or(true),
            auto_id_prefix: prefix.unwrap_or("auto-").to_owned(),
            max_connections: options.max_connections,
            allowed_addresses: options.allowed_addresses.clone(),
            rates: security.rates,
            max_qos: options.max_qos,
            max_topic_alias: options.max_topic_alias,
            max_topic_alias_broker: options.max_topic_alias_broker,
            use_username_as_clientid: options.use_username_as_clientid,
            versions: options.versions.clone(),
            mount_point: options.mount_point.clone(),
            identity,
            tls: options.tls.clone(),
            web: WebSettings { head_bytes: self.request_head_bytes, ..options.web.clone() },
        };
        // Its security options may be those of every listener.
        listener.identity.remote.check(self.report.at(&Place::Elsewhere));
        let report = self.report.at(&declared.place);
        if !listener.takes_username_from_proxy() {
            listener.tls.check(report);
        }
        listener.web.check(report);
        listener
    }

    fn settle_address(&mut self, declared: &DeclaredListener) -> ListenAddress {
        let DeclaredListener { address, options, place } = declared;
        let (mut address, report) = (address.clone(), self.report.at(place));
        match &mut address {
            ListenAddress::Unix(_) if options.interface.is_some() => {
                report.warn("bind_interface: has no effect on a Unix socket");
            }
            ListenAddress::Unix(_) => {}
            ListenAddress::Tcp { host, family, .. } => {
                *family = options.family;
                // The device wins over an address, as in Mosquitto, but the family stays.
                if let (Some(_), Host::Named(name)) = (&options.interface, &*host) {
                    let ip = name.parse::<IpAddr>().ok();
                    if !ip.is_some_and(|ip| ip.is_unspecified()) {
                        report.warn(format_args!("bind_interface takes the place of {name}"));
                    }
                    let family_of =
                        |ip: IpAddr| if ip.is_ipv4() { Family::Ipv4 } else { Family::Ipv6 };
                    (*host, *family) = (Host::Any, family.or(ip.map(family_of)));
                }
            }
        }
        address
    }
}

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["listener"],
        syntax: "PORT [HOST]",
        unset: Unset::Means { prose: "port 1883 on loopback only", example: "1883" },
        help: "Opens a listener; may be repeated. Without a host it takes every IPv4 and IPv6 \
            address. `listener 0 PATH` is a Unix socket. Port 0 alone, or with an IP address or \
            `localhost`, is a TCP port that the system chooses.",
        action: Action::Global(|draft, value| draft.add_listener(value.listen_address())),
    },
    Spec {
        names: &["socket_domain"],
        syntax: "ipv4|ipv6",
        unset: Unset::Means { prose: "both", example: "ipv4" },
        help: "Keeps the listener to one address family.",
        action: Action::Listener(|listener, value| {
            let family = value.keyword(&[("ipv4", Family::Ipv4), ("ipv6", Family::Ipv6)])?;
            store(&mut listener.family, Some(family))
        }),
    },
    Spec {
        names: &["bind_interface"],
        syntax: "DEVICE",
        unset: Unset::Means { prose: "every device", example: "eth0" },
        help: "Takes only the connections that arrive on this network device, whatever addresses it \
            has or gets later. It takes the place of the listener's host. Linux only.",
        action: Action::Listener(|listener, value| match value.all()? {
            name if name.len() > MAX_INTERFACE_BYTES || name.contains(char::is_whitespace) => {
                Err(format!("expected one device name of up to {MAX_INTERFACE_BYTES} bytes"))
            }
            name => set_once(&mut listener.interface, name.to_owned()),
        }),
    },
    Spec {
        names: &["max_connections"],
        syntax: "COUNT",
        unset: Unset::Is("-1"),
        help: "Connections that the listener holds at once; more are closed as they arrive. -1 is \
            no limit.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.max_connections, value.limit()?)
        }),
    },
    Spec {
        names: &["max_qos", "maximum_qos"],
        syntax: "0|1|2",
        unset: Unset::Is("2"),
        help: "The highest QoS granted. A client that publishes above it is disconnected.",
        action: Action::Listener(|listener, value| {
            let qos = QoS::from_u8(value.number(0..=2)?).expect("0 to 2 are the QoS levels");
            store(&mut listener.max_qos, qos)
        }),
    },
    Spec {
        names: &["max_topic_alias"],
        syntax: "COUNT",
        unset: Unset::Is("10"),
        help: "Topic aliases accepted from an MQTT 5.0 client, 0 to 65535.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.max_topic_alias, value.number(0..=u16::MAX)?)
        }),
    },
    Spec {
        names: &["max_topic_alias_broker"],
        syntax: "COUNT",
        unset: Unset::Is("10"),
        help: "Topic aliases used towards an MQTT 5.0 client that allows them, 0 to 65535.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.max_topic_alias_broker, value.number(0..=u16::MAX)?)
        }),
    },
    Spec {
        names: &["port"],
        syntax: "PORT",
        unset: Unset::Means { prose: "1883, if the default listener is opened", example: "1883" },
        help: "Opens the default listener on this port. Prefer `listener`.",
        action: Action::Global(|draft, value| {
            store(&mut draft.port, Some(value.number(0..=u16::MAX)?))
        }),
    },
    Spec {
        names: &["bind_address"],
        syntax: "HOST",
        unset: Unset::Means { prose: "every address", example: "127.0.0.1" },
        help: "Opens the default listener on this address. Prefer `listener`.",
        action: Action::Global(|draft, value| set_once(&mut draft.bind_address, value.host()?)),
    },
];
