//! The options for WebSocket and for proxies in front of a listener.

use std::path::PathBuf;

use super::Listener;
use super::listeners::ListenerOptions;
use super::options::{Action, SWITCH, Spec, Unset, none, store};
use super::report::{Quoted, Report};
use super::value::{Parsed, Value};

/// Room for a browser's cookies, which it sends to every port of a host.
pub(super) const DEFAULT_HEAD_BYTES: usize = 32 << 10;
const MAX_HEAD_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WebSettings {
    pub(crate) is_websocket: bool,
    /// Empty allows any.
    pub(crate) origins: Vec<String>,
    pub(crate) http_dir: Option<PathBuf>,
    /// The largest HTTP request head.
    pub(crate) head_bytes: usize,
    pub(crate) proxy: Option<ProxyVersion>,
    pub(crate) proxy_requires_tls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ProxyVersion {
    One,
    Two,
}

impl Default for WebSettings {
    fn default() -> Self {
        Self {
            is_websocket: false,
            origins: Vec::new(),
            http_dir: None,
            head_bytes: DEFAULT_HEAD_BYTES,
            proxy: None,
            proxy_requires_tls: false,
        }
    }
}

impl WebSettings {
    /// Whether a listener that was meant to have these options is less safe without them.
    pub(super) fn restricts_access(&self) -> bool {
        !self.origins.is_empty() || self.proxy.is_some() || self.proxy_requires_tls
    }

    /// Reports what only the options together can show.
    pub(super) fn check(&self, report: &mut Report) {
        if !self.is_websocket && !self.origins.is_empty() {
            report.problem(
                "websockets_origin: its listener lacks `protocol websockets`; add that, or move \
                 the option below the `listener` line that it is meant for",
            );
        }
        if !self.is_websocket && self.http_dir.is_some() {
            report.warn("http_dir: nothing is served on a listener without `protocol websockets`");
        }
        if self.proxy_requires_tls && self.proxy != Some(ProxyVersion::Two) {
            report.problem(
                "proxy_protocol_v2_require_tls: its listener lacks `enable_proxy_protocol 2`",
            );
        }
    }
}

impl Listener {
    /// Whether `use_identity_as_username` means the certificate that a proxy has verified.
    pub(crate) fn takes_username_from_proxy(&self) -> bool {
        self.web.proxy == Some(ProxyVersion::Two) && self.tls.asks_only_for_common_name()
    }
}

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["protocol"],
        syntax: "mqtt|websockets",
        unset: Unset::Is("mqtt"),
        help: "What the listener speaks: MQTT itself, or MQTT in WebSocket on any path. A listener \
            with `http_api` is not opened, and logs a notice.",
        action: Action::Listener(set_protocol),
    },
    Spec {
        names: &["websockets_origin"],
        syntax: "ORIGIN",
        unset: Unset::Means { prose: "any", example: "https://example.com" },
        help: "A site whose pages may connect; may be repeated. A client that sends no `Origin` \
            header is no browser, and is let through.",
        action: Action::Listener(|listener, value| {
            listener.web.origins.push(origin(value.text()?)?);
            Ok(())
        }),
    },
    Spec {
        names: &["http_dir"],
        syntax: "PATH",
        unset: none("/srv/dunlin/www"),
        help: "A folder whose files a WebSocket listener serves over HTTP, to anyone.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.web.http_dir, Some(value.path()?))
        }),
    },
    Spec {
        names: &["websockets_headers_size", "packet_buffer_size"],
        syntax: "BYTES",
        unset: Unset::Is("32768"),
        help: "Raises the limit on the head of an HTTP request, up to 1048576. A value below the \
            default changes nothing.",
        action: Action::Global(|draft, value| {
            let bytes = value.number(0..=usize::MAX)?;
            if bytes > MAX_HEAD_BYTES {
                value.doubt(&format!("lowered to {MAX_HEAD_BYTES}"));
            }
            store(&mut draft.request_head_bytes, bytes.clamp(DEFAULT_HEAD_BYTES, MAX_HEAD_BYTES))
        }),
    },
    Spec {
        names: &["websockets_log_level"],
        syntax: "MASK",
        unset: none("0"),
        help: "Has no effect: it is for a library that Mosquitto uses.",
        action: Action::Global(|draft, value| {
            value.number(i64::MIN..=i64::MAX)?;
            draft.report.warn("websockets_log_level: has no effect, and can be removed");
            Ok(())
        }),
    },
    Spec {
        names: &["enable_proxy_protocol"],
        syntax: "1|2",
        unset: Unset::Means { prose: "off", example: "2" },
        help: "Demands a PROXY header of this version on every connection, and takes the client's \
            address from it. The header is believed, so only the proxy may be able to reach the \
            listener.",
        action: Action::Listener(|listener, value| {
            let version = value.keyword(&[("1", ProxyVersion::One), ("2", ProxyVersion::Two)])?;
            store(&mut listener.web.proxy, Some(version))
        }),
    },
    Spec {
        names: &["proxy_protocol_v2_require_tls"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Refuses a client unless the proxy reports that it came over TLS.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.web.proxy_requires_tls, value.switch()?)
        }),
    },
];

fn set_protocol(listener: &mut ListenerOptions, value: &mut Value) -> Parsed<()> {
    let protocol = value.keyword(&["mqtt", "websockets", "http_api"].map(|name| (name, name)))?;
    listener.web.is_websocket = protocol == "websockets";
    listener.is_http_api = protocol == "http_api";
    if listener.web.is_websocket && !cfg!(feature = "websocket") {
        return Err("this build lacks the cargo feature `websocket`".to_owned());
    }
    if listener.is_http_api {
        value.doubt("Mosquitto's `http_api` is not served, so this listener is not opened");
    }
    Ok(())
}

/// As a browser writes it: in lower case, with neither a final slash nor the scheme's own port.
fn origin(text: &str) -> Parsed<String> {
    let origin = text.to_ascii_lowercase();
    if matches!(&*origin, "null" | "file://") {
        return Ok(origin);
    }
    let is_plain = |c: char| c.is_ascii_graphic() && !"/*?#@,".contains(c);
    let parts = origin.strip_suffix('/').unwrap_or(&origin).split_once("://");
    let Some((scheme, host)) = parts.filter(|(scheme, host)| {
        [scheme, host].iter().all(|part| !part.is_empty() && part.chars().all(is_plain))
    }) else {
        return Err(format!(
            "expected one scheme and host in ASCII, with no path or wildcard, such as \
             `https://example.com:8443`, found {}",
            Quoted(text)
        ));
    };
    let host = match (scheme, host.rsplit_once(':')) {
        ("http", Some((name, "80"))) | ("https", Some((name, "443"))) => name,
        _ => host,
    };
    Ok(format!("{scheme}://{host}"))
}
