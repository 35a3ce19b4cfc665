//! The options of the console: the HTTP API, the metrics and the page.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use super::TlsSettings;
use super::draft::Draft;
use super::listeners::ListenerOptions;
use super::options::{self, Action, SWITCH, Spec, Unset, none, store};
use super::report::{Place, Quoted, Report};
use super::value::{Parsed, Value, items, split_word};

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 18083);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ConsoleSettings {
    pub(crate) address: SocketAddr,
    pub(crate) token_file: Option<PathBuf>,
    pub(crate) read_only_token_file: Option<PathBuf>,
    /// In lower case.
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) tls: TlsSettings,
}

/// Without an address the rest has no effect, so that `--console` can switch it on.
#[derive(Default)]
pub(super) struct ConsoleOptions {
    address: Option<(SocketAddr, Place)>,
    token_file: Option<PathBuf>,
    read_only_token_file: Option<PathBuf>,
    allowed_hosts: Vec<String>,
    /// For its TLS options alone.
    listener: ListenerOptions,
}

impl ConsoleOptions {
    pub(super) fn settle(self, report: &mut Report) -> Option<ConsoleSettings> {
        let Self { address, token_file, read_only_token_file, allowed_hosts, listener } = self;
        let ((address, place), tls) = (address?, listener.tls);
        let report = report.at(&place);
        if !cfg!(feature = "console") {
            report.problem("console_listener: this build lacks the cargo feature `console`");
        }
        if tls == TlsSettings::default() {
            if !address.ip().to_canonical().is_loopback() {
                report.warn(format_args!(
                    "console_listener: {address} can be reached from other machines, and without \
                     console_certfile its token crosses the network in the clear"
                ));
            }
        } else if tls.has_certificate_and_key() {
            tls.check(report);
        } else {
            report.problem(
                "the console has TLS options, but not both console_certfile and console_keyfile",
            );
        }
        Some(ConsoleSettings { address, token_file, read_only_token_file, allowed_hosts, tls })
    }
}

/// The console's twin of a listener's option.
macro_rules! tls_option {
    ($name:literal, $syntax:expr, $unset:expr) => {
        Spec {
            names: &[concat!("console_", $name)],
            syntax: $syntax,
            unset: $unset,
            help: concat!("What `", $name, "` is to a listener."),
            action: Action::Global(|draft, value| set_like_listener(draft, $name, value)),
        }
    };
}

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["console_listener"],
        syntax: "[ADDRESS]",
        unset: Unset::Means { prose: "no console", example: "127.0.0.1:18083" },
        help: "Serves the web console, the HTTP API and the metrics. The address is an IP address, \
            a port or both; what is left out is 127.0.0.1 and 18083.",
        action: Action::Global(|draft, value| {
            let address = if value.is_absent() { DEFAULT_ADDRESS } else { address(value.all()?)? };
            store(&mut draft.console.address, Some((address, draft.report.place.clone())))
        }),
    },
    Spec {
        names: &["console_token_file"],
        syntax: "PATH",
        unset: Unset::Means {
            prose: "a token is made at each start",
            example: "/etc/dunlin/console.token",
        },
        help: "Holds the console's token, of at least 16 characters.",
        action: Action::Global(|draft, value| value.replace_path(&mut draft.console.token_file)),
    },
    Spec {
        names: &["console_read_only_token_file"],
        syntax: "PATH",
        unset: none("/etc/dunlin/read-only.token"),
        help: "Holds a second token, which shows everything and changes nothing.",
        action: Action::Global(|draft, value| {
            value.replace_path(&mut draft.console.read_only_token_file)
        }),
    },
    Spec {
        names: &["console_allowed_hosts"],
        syntax: "NAME...",
        unset: Unset::Means {
            prose: "IP addresses and `localhost`",
            example: "dunlin mqtt.example.com",
        },
        help: "Further host names by which the console may be reached. May be repeated.",
        action: Action::Global(|draft, value| {
            for name in items(value.all()?) {
                draft.console.allowed_hosts.push(host_name(name)?);
            }
            Ok(())
        }),
    },
    tls_option!("certfile", "PATH", none("/etc/dunlin/certs/server.crt")),
    tls_option!("keyfile", "PATH", none("/etc/dunlin/certs/server.key")),
    tls_option!("cafile", "PATH", none("/etc/dunlin/certs/ca.crt")),
    tls_option!("capath", "PATH", none("/etc/dunlin/ca_certificates")),
    tls_option!("require_certificate", SWITCH, Unset::Is("false")),
    tls_option!("crlfile", "PATH", none("/etc/dunlin/certs/ca.crl")),
    tls_option!("tls_version", "tlsv1.2|tlsv1.3", Unset::Is("tlsv1.2")),
    tls_option!(
        "ciphers",
        "LIST",
        Unset::Means { prose: "as for a listener", example: "ECDHE+AESGCM" }
    ),
    tls_option!(
        "ciphers_tls1.3",
        "LIST",
        Unset::Means { prose: "as for a listener", example: "TLS_AES_256_GCM_SHA384" }
    ),
];

fn set_like_listener(draft: &mut Draft, name: &str, value: &mut Value) -> Parsed<()> {
    let Some(Action::Listener(set)) = options::find(name).map(|option| option.action) else {
        unreachable!("{name} is an option of listeners");
    };
    set(&mut draft.console.listener, value)
}

/// `HOST:PORT`, either alone, or `PORT HOST` as for a listener.
fn address(text: &str) -> Parsed<SocketAddr> {
    let (first, second) = split_word(text);
    let (host, port) = match first.rsplit_once(':') {
        _ if first.bytes().all(|byte| byte.is_ascii_digit()) => (second, Some(first)),
        _ if !second.is_empty() => (text, None),
        Some((host, port)) if !host.is_empty() && (!host.contains(':') || host.ends_with(']')) => {
            (host, Some(port))
        }
        _ => (first, None),
    };
    let ip = match host {
        "" | "localhost" => Some(DEFAULT_ADDRESS.ip()),
        _ => host.trim_start_matches('[').trim_end_matches(']').parse().ok(),
    };
    let port = port.map_or(Some(DEFAULT_ADDRESS.port()), |port| port.parse().ok());
    ip.zip(port).map(SocketAddr::from).ok_or_else(|| {
        format!(
            "expected an IP address, a port or both, such as `{DEFAULT_ADDRESS}`, found {}",
            Quoted(text)
        )
    })
}

fn host_name(text: &str) -> Parsed<String> {
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
        return Ok(text.trim_end_matches('.').to_ascii_lowercase());
    }
    Err(format!(
        "expected a host name without a scheme, a port or a wildcard, such as `mqtt.example.com`, found {}",
        Quoted(text)
    ))
}
