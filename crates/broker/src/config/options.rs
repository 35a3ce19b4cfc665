//! The table of options. It drives the parser, the reference and the annotated sample. Each section's
//! entries are in a module of their own.

use super::draft::{Draft, Security};
use super::listeners::ListenerOptions;
use super::value::{Parsed, Value};
use super::{
    abuse, access, bridge, cluster, console, delivery, general, identity, limits, listeners,
    operations, plugins, remote, skipped, storage, tls, web,
};

#[cfg_attr(not(test), expect(dead_code, reason = "the prose is read by the reference's test"))]
pub(super) struct Section {
    pub(super) title: &'static str,
    pub(super) options: &'static [Spec],
}

#[cfg_attr(not(test), expect(dead_code, reason = "the prose is read by the reference's test"))]
pub(super) struct Spec {
    /// The name, then any older ones. A final `KEY` stands for any text.
    pub(super) names: &'static [&'static str],
    pub(super) syntax: &'static str,
    pub(super) unset: Unset,
    pub(super) help: &'static str,
    pub(super) action: Action,
}

/// What holds when an option is not given.
#[cfg_attr(not(test), expect(dead_code, reason = "the prose is read by the reference's test"))]
pub(super) enum Unset {
    /// The same as this value; a test checks that.
    Is(&'static str),
    /// Something that no value spells.
    Means { prose: &'static str, example: &'static str },
}

/// For an option that does nothing unless it is given.
pub(super) const fn none(example: &'static str) -> Unset {
    Unset::Means { prose: "none", example }
}

/// What an option applies to, and how it gets there.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Global(fn(&mut Draft, &mut Value) -> Parsed<()>),
    /// The latest `listener` of the same file, or else the default listener.
    Listener(fn(&mut ListenerOptions, &mut Value) -> Parsed<()>),
    /// Global, unless `per_listener_settings` is true.
    Security(fn(&mut Security, &mut Value) -> Parsed<()>),
    /// It is also given the option's name, which may hold a key.
    Plugin(fn(&mut Draft, &str, &mut Value) -> Parsed<()>),
    /// The latest `connection` of the same file.
    Bridge(fn(&mut bridge::BridgeOptions, &mut Value) -> Parsed<()>),
    IncludeDir,
}

pub(super) const SECTIONS: &[Section] = &[
    Section { title: "General", options: general::OPTIONS },
    Section { title: "Listeners", options: listeners::OPTIONS },
    Section { title: "Access", options: access::OPTIONS },
    Section { title: "Identities and rights", options: identity::OPTIONS },
    Section { title: "Identity services", options: remote::OPTIONS },
    Section { title: "Plugins", options: plugins::OPTIONS },
    Section { title: "TLS", options: tls::OPTIONS },
    Section { title: "WebSocket and proxies", options: web::OPTIONS },
    Section { title: "Delivery", options: delivery::OPTIONS },
    Section { title: "Storage", options: storage::OPTIONS },
    Section { title: "Limits", options: limits::OPTIONS },
    Section { title: "Abuse", options: abuse::OPTIONS },
    Section { title: "Bridges", options: bridge::OPTIONS },
    Section { title: "Operations", options: operations::OPTIONS },
    Section { title: "Console", options: console::OPTIONS },
    Section { title: "Cluster", options: cluster::OPTIONS },
    Section { title: "Skipped with a notice", options: skipped::OPTIONS },
];

pub(super) fn find(name: &str) -> Option<&'static Spec> {
    let is_it = |known: &&str| match known.strip_suffix("KEY") {
        Some(prefix) => name.starts_with(prefix),
        None => *known == name,
    };
    all().find(|option| option.names.iter().any(is_it))
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    all().flat_map(|option| option.names).copied()
}

pub(super) fn all() -> impl Iterator<Item = &'static Spec> {
    SECTIONS.iter().flat_map(|section| section.options)
}

pub(super) const SWITCH: &str = "true|false";

/// An assignment as an expression, which keeps each entry of the table to one.
pub(super) fn store<T>(slot: &mut T, value: T) -> Parsed<()> {
    *slot = value;
    Ok(())
}
