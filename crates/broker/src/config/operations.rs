//! The options for the log, the pid file and the `$SYS` topics.

use std::mem;
use std::path::{Path, PathBuf};

use super::Config;
use super::draft::{Draft, set_once};
use super::options::{Action, SWITCH, Spec, Unset, none, store};
use super::report::Quoted;
use super::value::{Parsed, Value, split_word};
use crate::log::{LogSettings, LogType};

const SYSLOG_SOCKET: &str = if cfg!(target_vendor = "apple") {
    "/var/run/syslog"
} else if cfg!(target_os = "freebsd") {
    "/var/run/log"
} else {
    "/dev/log"
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Operations {
    pub(crate) log: LogSettings,
    pub(crate) pid_file: Option<PathBuf>,
    /// 0 is no statistics.
    pub(crate) sys_interval_secs: u16,
    pub(crate) client_events: bool,
}

impl Default for Operations {
    fn default() -> Self {
        Self {
            log: LogSettings::default(),
            pid_file: None,
            sys_interval_secs: 10,
            client_events: false,
        }
    }
}

/// The options that only the `dunlin` program acts on. These are no part of the API.
#[doc(hidden)]
impl Config {
    /// What the `log_*` options say.
    pub fn log(&self) -> &LogSettings {
        &self.operations.log
    }

    /// The path that the `pid_file` option names.
    pub fn pid_file(&self) -> Option<&Path> {
        self.operations.pid_file.as_deref()
    }

    /// The account that the `user` option names.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }
}

/// The first `log_dest` and the first `log_type` replace the default, and later ones add.
#[derive(Default)]
pub(super) struct LogLinesSeen {
    destination: bool,
    log_type: bool,
}

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["log_dest"],
        syntax: "stderr|stdout|file PATH|syslog [SOCKET]|topic|none",
        unset: Unset::Is("stderr"),
        help: "Where the log goes. Each line adds a destination, and `none` clears those before \
            it. `topic` publishes under `$SYS/broker/log/`.",
        action: Action::Global(add_destination),
    },
    Spec {
        names: &["log_type"],
        syntax: "TYPE",
        unset: Unset::Means {
            prose: "`error`, `warning`, `notice` and `information`",
            example: "warning",
        },
        help: "What is logged: `error`, `warning`, `notice`, `information`, `subscribe`, \
            `unsubscribe`, `debug` or `all`. Each line adds a type, and `none` clears those before \
            it.",
        action: Action::Global(add_type),
    },
    Spec {
        names: &["log_format"],
        syntax: "text|json",
        unset: Unset::Is("text"),
        help: "With `json`, each line is an object with `time`, `type` and `message`.",
        action: Action::Global(|draft, value| {
            let json = value.keyword(&[("text", false), ("json", true)])?;
            store(&mut draft.config.operations.log.json, json)
        }),
    },
    Spec {
        names: &["log_timestamp"],
        syntax: SWITCH,
        unset: Unset::Is("true"),
        help: "Starts each line of the log with the time.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.operations.log.timestamp, value.switch()?)
        }),
    },
    Spec {
        names: &["log_timestamp_format"],
        syntax: "PATTERN",
        unset: Unset::Means {
            prose: "seconds since 1970, and in JSON the form of RFC 3339",
            example: "%Y-%m-%dT%H:%M:%S",
        },
        help: "Writes the local time by this strftime pattern.",
        action: Action::Global(|draft, value| {
            let pattern = value.verbatim()?.to_owned();
            store(&mut draft.config.operations.log.timestamp_format, Some(pattern))
        }),
    },
    Spec {
        names: &["log_facility"],
        syntax: "NUMBER",
        unset: Unset::Means { prose: "the facility `daemon`", example: "5" },
        help: "0 to 7, for syslog's facilities `local0` to `local7`.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.operations.log.local_facility, Some(value.number(0..=7)?))
        }),
    },
    Spec {
        names: &["pid_file"],
        syntax: "PATH",
        unset: none("/run/dunlin/dunlin.pid"),
        help: "Holds the process id while the broker runs. It is written after the switch of \
            `user`, and a failure stops the start.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.operations.pid_file, Some(value.path_to_create()?))
        }),
    },
    Spec {
        names: &["sys_interval"],
        syntax: "SECONDS",
        unset: Unset::Is("10"),
        help: "The time between updates of the statistics under `$SYS/broker/`, up to 65535. 0 \
            turns them off.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.operations.sys_interval_secs, value.number(0..=u16::MAX)?)
        }),
    },
    Spec {
        names: &["sys_client_events"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Publishes each client's presence, connections and disconnections under \
            `$SYS/broker/clients/ID/`.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.operations.client_events, value.switch()?)
        }),
    },
];

fn add_destination(draft: &mut Draft, value: &mut Value) -> Parsed<()> {
    let (name, rest) = split_word(value.all()?);
    if matches!(name, "dlt" | "android") || name == "syslog" && cfg!(not(unix)) {
        value.doubt(&format!("`{name}` is not available, and is skipped"));
        return Ok(());
    }
    let log = &mut draft.config.operations.log;
    if !mem::replace(&mut draft.log_lines_seen.destination, true) || name == "none" {
        (log.stderr, log.stdout, log.topic) = (false, false, false);
        (log.file, log.syslog) = (None, None);
    }
    match name {
        "file" if rest.is_empty() => return Err("the path is missing after `file`".to_owned()),
        "file" => {
            let mut path = Value::new(rest);
            set_once(&mut log.file, path.path_to_create()?)?;
            value.needed_path = path.needed_path;
            return Ok(());
        }
        "syslog" if rest.starts_with('/') => return set_once(&mut log.syslog, rest.into()),
        "syslog" => set_once(&mut log.syslog, SYSLOG_SOCKET.into())?,
        "stderr" => log.stderr = true,
        "stdout" => log.stdout = true,
        "topic" => log.topic = true,
        "none" => {}
        _ => {
            return Err(format!(
                "expected `stderr`, `stdout`, `file PATH`, `syslog`, `topic` or `none`, found {}",
                Quoted(name)
            ));
        }
    }
    warn_of_rest(value, rest);
    Ok(())
}

fn add_type(draft: &mut Draft, value: &mut Value) -> Parsed<()> {
    let (name, rest) = split_word(value.all()?);
    let types = &mut draft.config.operations.log.types;
    if !mem::replace(&mut draft.log_lines_seen.log_type, true) || name == "none" {
        types.clear();
    }
    match LogType::ALL.iter().find(|known| known.name() == name) {
        Some(&known) => types.push(known),
        None if name == "all" => types.extend(LogType::ALL),
        // No line has the last two types.
        None if matches!(name, "none" | "websockets" | "internal") => {}
        None => {
            let names: Vec<_> = LogType::ALL.iter().map(|known| known.name()).collect();
            let names = names.join("`, `");
            return Err(format!("expected `{names}`, `all` or `none`, found {}", Quoted(name)));
        }
    }
    types.sort_unstable();
    types.dedup();
    warn_of_rest(value, rest);
    Ok(())
}

fn warn_of_rest(value: &mut Value, rest: &str) {
    if !rest.is_empty() {
        value.doubt(&format!("{} is ignored; give each value a line of its own", Quoted(rest)));
    }
}
