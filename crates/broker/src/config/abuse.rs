//! The options against clients that take too much, or should not be there at all.

use std::net::IpAddr;
use std::num::NonZeroU64;
use std::time::SystemTime;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::draft::Draft;
use super::options::{Action, Spec, Unset, none, store};
use super::report::{Quoted, Report};
use super::value::{Parsed, Value, items};
use super::{ListenAddress, Listener};
use crate::bans::{AddressRange, BanTarget};

const YEAR_SECS: u32 = 365 * 86_400;

/// "No limit" is the type's largest value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AbuseSettings {
    pub(crate) max_connections_per_address: usize,
    pub(crate) max_failed_logins: usize,
    pub(crate) failed_login_window_secs: u32,
    /// 0 bans nobody.
    pub(crate) failed_login_ban_secs: u32,
    ipv6_prefix_bits: u8,
    exempt: Vec<AddressRange>,
    /// Each with its end, if it has one.
    pub(crate) bans: Vec<(BanTarget, Option<SystemTime>)>,
}

/// What one client may send.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub(crate) struct Rates {
    pub(crate) messages_per_sec: Option<NonZeroU64>,
    pub(crate) bytes_per_sec: Option<NonZeroU64>,
}

impl Default for AbuseSettings {
    fn default() -> Self {
        Self {
            max_connections_per_address: usize::MAX,
            max_failed_logins: usize::MAX,
            failed_login_window_secs: 60,
            failed_login_ban_secs: 0,
            ipv6_prefix_bits: 64,
            exempt: Vec::new(),
            bans: Vec::new(),
        }
    }
}

impl AbuseSettings {
    /// What counts as one with `address` in the limits per address. `None` if it is exempt.
    pub(crate) fn source_of(&self, address: IpAddr) -> Option<AddressRange> {
        let is_exempt = self.exempt.iter().any(|range| range.contains(address));
        let bits = if address.to_canonical().is_ipv4() { 32 } else { self.ipv6_prefix_bits };
        (!is_exempt).then(|| AddressRange::around(address, bits))
    }

    /// Reports what only the options together can show.
    pub(super) fn check(&self, listeners: &[Listener], report: &mut Report) {
        if self.failed_login_ban_secs > 0 && self.max_failed_logins == usize::MAX {
            report.problem("failed_login_ban: nobody is banned without max_failed_logins; set it");
        }
        let has_no_addresses = |listener: &Listener| {
            matches!(listener.address, ListenAddress::Unix(_)) && listener.web.proxy.is_none()
        };
        if listeners.iter().any(|one| has_no_addresses(one) && !one.allowed_addresses.is_empty()) {
            report.problem(
                "allow_address: the clients of a Unix socket have no address; move the option \
                 below the `listener` line that it is meant for",
            );
        }
    }
}

impl Rates {
    pub(crate) fn are_limited(self) -> bool {
        self != Self::default()
    }
}

impl Listener {
    /// A client without an address is on no list.
    pub(crate) fn allows(&self, address: Option<IpAddr>) -> bool {
        let has_it = |range: &AddressRange| address.is_some_and(|address| range.contains(address));
        self.allowed_addresses.is_empty() || self.allowed_addresses.iter().any(has_it)
    }
}

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["allow_address"],
        syntax: "RANGE...",
        unset: Unset::Means { prose: "any address", example: "192.0.2.0/24 2001:db8::/32" },
        help: "Addresses and networks that may connect to the listener; others are closed as they \
            arrive. May be repeated.",
        action: Action::Listener(|listener, value| {
            add_ranges(&mut listener.allowed_addresses, value)
        }),
    },
    Spec {
        names: &["max_connections_per_address"],
        syntax: "COUNT",
        unset: Unset::Is("0"),
        help: "Connections that one address holds at once, over all listeners; more are closed as \
            they arrive. 0 is no limit.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.abuse.max_connections_per_address, value.limit()?)
        }),
    },
    Spec {
        names: &["max_failed_logins"],
        syntax: "COUNT",
        unset: Unset::Is("0"),
        help: "Failed logins from one address within `failed_login_window`. For the rest of that \
            time its logins are refused unchecked. 0 is no limit.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.abuse.max_failed_logins, value.limit()?)
        }),
    },
    Spec {
        names: &["failed_login_window"],
        syntax: "SECONDS",
        unset: Unset::Is("60"),
        help: "How long an address's failed logins are counted, from the first. Up to a year.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.abuse.failed_login_window_secs, value.number(1..=YEAR_SECS)?)
        }),
    },
    Spec {
        names: &["failed_login_ban"],
        syntax: "SECONDS",
        unset: Unset::Is("0"),
        help: "Bans an address that reaches `max_failed_logins` for this long, which also ends its \
            connections. Up to a year; 0 bans nobody.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.abuse.failed_login_ban_secs, value.number(0..=YEAR_SECS)?)
        }),
    },
    Spec {
        names: &["ipv6_prefix_length"],
        syntax: "BITS",
        unset: Unset::Is("64"),
        help: "IPv6 addresses that agree in this many bits count as one in the limits per address, \
            16 to 128.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.abuse.ipv6_prefix_bits, value.number(16..=128)?)
        }),
    },
    Spec {
        names: &["exempt_address"],
        syntax: "RANGE...",
        unset: none("127.0.0.1 ::1"),
        help: "Addresses and networks to which the limits per address do not apply, such as a \
            gateway with many devices behind it. May be repeated.",
        action: Action::Global(|draft, value| add_ranges(&mut draft.config.abuse.exempt, value)),
    },
    Spec {
        names: &["max_message_rate"],
        syntax: "COUNT",
        unset: Unset::Is("0"),
        help: "Messages a second from one client. A faster one is read more slowly. 0 is no limit.",
        action: Action::Security(|security, value| {
            store(&mut security.rates.messages_per_sec, rate(value.limit()?))
        }),
    },
    Spec {
        names: &["max_byte_rate"],
        syntax: "SIZE",
        unset: Unset::Is("0"),
        help: "Bytes a second from one client, in packets of any kind. A faster one is read more \
            slowly. 0 is no limit.",
        action: Action::Security(|security, value| {
            store(&mut security.rates.bytes_per_sec, rate(value.byte_limit()?))
        }),
    },
    Spec {
        names: &["ban_address"],
        syntax: "RANGE [until TIME]",
        unset: none("192.0.2.0/24 until 2030-01-31T18:00:00Z"),
        help: "Refuses the clients at an address or in a network, and disconnects those that are \
            there. The time is as `date -Iseconds` prints it, or `forever`. May be repeated.",
        action: Action::Global(|draft, value| {
            let (text, end) = with_end(value.all()?)?;
            add_ban(draft, BanTarget::Address(range(text)?), end)
        }),
    },
    Spec {
        names: &["ban_user"],
        syntax: "NAME [until TIME]",
        unset: none("mallory"),
        help: "Like `ban_address`, for a user name.",
        action: Action::Global(|draft, value| add_named_ban(draft, value, BanTarget::User)),
    },
    Spec {
        names: &["ban_clientid"],
        syntax: "TEXT [until TIME]",
        unset: none("sensor-17"),
        help: "Like `ban_address`, for a client id.",
        action: Action::Global(|draft, value| add_named_ban(draft, value, BanTarget::ClientId)),
    },
];

fn rate(limit: usize) -> Option<NonZeroU64> {
    NonZeroU64::new(limit as u64).filter(|_| limit != usize::MAX)
}

fn range(text: &str) -> Parsed<AddressRange> {
    text.parse().map_err(|error| format!("cannot use {}: {error}", Quoted(text)))
}

fn add_ranges(ranges: &mut Vec<AddressRange>, value: &mut Value) -> Parsed<()> {
    let list = value.all()?;
    if items(list).next().is_none() {
        return Err("a value is missing".to_owned());
    }
    items(list).try_for_each(|word| range(word).map(|range| ranges.push(range)))
}

fn add_ban(draft: &mut Draft, target: BanTarget, end: Option<SystemTime>) -> Parsed<()> {
    draft.config.abuse.bans.push((target, end));
    Ok(())
}

fn add_named_ban(
    draft: &mut Draft,
    value: &mut Value,
    target: fn(String) -> BanTarget,
) -> Parsed<()> {
    let text = value.text()?;
    let (name, end) = with_end(text)?;
    if name == text && name.contains(char::is_whitespace) {
        value.doubt(&format!(
            "{} is read as one name; if that is meant, add `until forever`",
            Quoted(name)
        ));
    }
    add_ban(draft, target(name.to_owned()), end)
}

/// Splits at the last word `until`. A bad time is an error, or it would become part of the name.
fn with_end(text: &str) -> Parsed<(&str, Option<SystemTime>)> {
    const WORD: &str = "until";
    let mut splits =
        text.rmatch_indices(WORD).map(|(at, _)| (&text[..at], &text[at + WORD.len()..]));
    let is_word = |(before, after): &(&str, &str)| {
        before.ends_with(char::is_whitespace)
            && after.chars().next().is_none_or(char::is_whitespace)
    };
    let Some((target, time)) = splits.find(is_word) else { return Ok((text, None)) };
    let end = match time.trim() {
        "forever" => None,
        time => Some(OffsetDateTime::parse(time, &Rfc3339).map_err(|_| {
            format!(
                "expected `forever`, or a time with seconds and a zone such as \
                 `2030-01-31T18:00:00Z`, found {}",
                Quoted(time)
            )
        })?),
    };
    Ok((target.trim_end(), end.map(SystemTime::from)))
}
