//! What a configuration asks of the log. It is for the `dunlin` program, and no part of the API.
//!
//! The library only emits [`tracing`] events. Writing them where these settings say is left to the
//! program.

use std::path::PathBuf;

/// The `log_*` options.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogSettings {
    /// `log_dest stderr`.
    pub stderr: bool,
    /// `log_dest stdout`.
    pub stdout: bool,
    /// `log_dest topic`.
    pub topic: bool,
    /// The path of `log_dest file`.
    pub file: Option<PathBuf>,
    /// The socket of `log_dest syslog`.
    pub syslog: Option<PathBuf>,
    /// `log_facility`: 0 to 7 for syslog's local0 to local7, and `None` for daemon.
    pub local_facility: Option<u8>,
    /// The types that `log_type` selects, sorted.
    pub types: Vec<LogType>,
    /// `log_timestamp`.
    pub timestamp: bool,
    /// The strftime pattern of `log_timestamp_format`.
    pub timestamp_format: Option<String>,
    /// `log_format json`.
    pub json: bool,
}

impl Default for LogSettings {
    fn default() -> Self {
        Self {
            stderr: true,
            stdout: false,
            topic: false,
            file: None,
            syslog: None,
            local_facility: None,
            types: vec![LogType::Error, LogType::Warning, LogType::Notice, LogType::Information],
            timestamp: true,
            timestamp_format: None,
            json: false,
        }
    }
}

/// A kind of log line. Each is switched on by itself; they form no threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LogType {
    /// Something has failed.
    Error,
    /// Something needs the operator's attention.
    Warning,
    /// What happens to clients and bridges.
    Notice,
    /// The broker's start, reloads and stop.
    Information,
    /// Each filter that a client subscribes to.
    Subscribe,
    /// Each filter that a client unsubscribes from.
    Unsubscribe,
    /// Each packet.
    Debug,
}

impl LogType {
    /// Every type, sorted.
    pub const ALL: &[Self] = &[
        Self::Error,
        Self::Warning,
        Self::Notice,
        Self::Information,
        Self::Subscribe,
        Self::Unsubscribe,
        Self::Debug,
    ];

    /// Its word in `log_type`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Notice => "notice",
            Self::Information => "information",
            Self::Subscribe => "subscribe",
            Self::Unsubscribe => "unsubscribe",
            Self::Debug => "debug",
        }
    }
}
