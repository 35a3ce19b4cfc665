//! The options for the process as a whole, and for how the rest is read.

use super::draft::MAX_WORKER_THREADS;
use super::options::{Action, SWITCH, Spec, Unset, none, store};

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["per_listener_settings"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Gives each listener its own security options, with nothing inherited. It must come \
            before all of them.",
        action: Action::Global(|draft, value| draft.set_per_listener_settings(value.switch()?)),
    },
    Spec {
        names: &["include_dir"],
        syntax: "PATH",
        unset: none("/etc/dunlin/conf.d"),
        help: "Reads the folder's `*.conf` files at this point. May be repeated.",
        action: Action::IncludeDir,
    },
    Spec {
        names: &["user"],
        syntax: "NAME",
        unset: Unset::Means {
            prose: "with a configuration file `mosquitto`, or else `nobody`; without one, no switch",
            example: "mosquitto",
        },
        help: "The account to switch to when started as root, before any listener is opened. \
            `root` stays root.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.user, Some(value.text()?.to_owned()))
        }),
    },
    Spec {
        names: &["worker_threads"],
        syntax: "COUNT",
        unset: Unset::Means { prose: "the CPUs that the process may use", example: "4" },
        help: "Threads that serve clients, 1 to 256.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.worker_threads, value.number(1..=MAX_WORKER_THREADS)?)
        }),
    },
    Spec {
        names: &["connection_messages"],
        syntax: SWITCH,
        unset: Unset::Is("true"),
        help: "Logs each client that connects or leaves.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.connection_messages, value.switch()?)
        }),
    },
    Spec {
        names: &["set_tcp_nodelay"],
        syntax: SWITCH,
        unset: Unset::Is("true"),
        help: "Turns Nagle's algorithm off on client sockets.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.tcp_nodelay, value.switch()?)
        }),
    },
];
