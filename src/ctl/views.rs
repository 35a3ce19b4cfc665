//! What each answer looks like to a person.

use std::io::{self, IsTerminal, Write};

use data_encoding::BASE64;
use serde_json::Value;

use super::table::{Column, cell, cell_at, record, rows};
use crate::tools::terminal::printable;

pub(super) type View = fn(&Value, &mut dyn Write) -> io::Result<()>;

pub(super) const CLIENTS: &[Column] = &[
    ("id", "/id"),
    ("node", "/node"),
    ("online", "/online"),
    ("user", "/username"),
    ("address", "/address"),
    ("mqtt", "/version"),
    ("subs", "/subscriptions"),
    ("queued", "/queued/messages"),
    ("in flight", "/in_flight"),
    ("dropped", "/dropped"),
    ("last disconnect", "/last_disconnect/reason"),
];

pub(super) const SUBSCRIPTIONS: &[Column] = &[
    ("filter", "/filter"),
    ("qos", "/qos"),
    ("no local", "/no_local"),
    ("retain as published", "/retain_as_published"),
    ("identifier", "/identifier"),
];

pub(super) const DISCONNECTS: &[Column] = &[
    ("time", "/time"),
    ("id", "/client_id"),
    ("user", "/username"),
    ("address", "/address"),
    ("logged in", "/logged_in"),
    ("reason", "/reason"),
];

pub(super) const RETAINED: &[Column] = &[
    ("topic", "/topic"),
    ("qos", "/qos"),
    ("bytes", "/size"),
    ("publisher", "/publisher"),
    ("encoding", "/encoding"),
    ("payload", "/payload"),
];

pub(super) const BRIDGES: &[Column] = &[
    ("name", "/name"),
    ("state", "/state"),
    ("since", "/since"),
    ("address", "/address"),
    ("queued", "/queued/messages"),
    ("last error", "/last_error"),
];

pub(super) const LISTENERS: &[Column] = &[
    ("name", "/name"),
    ("address", "/address"),
    ("protocol", "/protocol"),
    ("tls", "/tls"),
    ("anonymous", "/allow_anonymous"),
    ("connections", "/connections"),
    ("limit", "/max_connections"),
    ("certificate expires", "/certificate_expires_at"),
];

pub(super) const NODES: &[Column] = &[
    ("name", "/name"),
    ("this", "/this"),
    ("online", "/clients/online"),
    ("offline", "/clients/offline"),
];

pub(super) const BANS: &[Column] = &[
    ("kind", "/kind"),
    ("target", "/target"),
    ("set by", "/origin"),
    ("seconds left", "/remaining_secs"),
];

const STATUS: &[Column] = &[
    ("Version", "/version"),
    ("Uptime (ms)", "/uptime_ms"),
    ("Workers", "/workers"),
    ("Clients online", "/clients/online"),
    ("Sessions offline", "/clients/offline"),
    ("Subscriptions", "/subscriptions"),
    ("Shared subscriptions", "/shared_subscriptions"),
    ("Messages received", "/messages/received"),
    ("Messages sent", "/messages/sent"),
    ("Messages dropped", "/messages/dropped"),
    ("Messages queued", "/queued/messages"),
    ("Bytes queued", "/queued/bytes"),
    ("Messages retained", "/retained/messages"),
    ("Memory used (bytes)", "/memory/used_bytes"),
    ("Memory limit (bytes)", "/memory/limit_bytes"),
];

const CLIENT: &[Column] = &[
    ("Id", "/id"),
    ("Node", "/node"),
    ("Online", "/online"),
    ("User", "/username"),
    ("Address", "/address"),
    ("Listener", "/listener"),
    ("MQTT", "/version"),
    ("Connected at", "/connected_at"),
    ("Last heard at", "/last_heard_at"),
    ("Keep-alive (s)", "/keep_alive_secs"),
    ("Persistent", "/persistent"),
    ("On disk", "/stored"),
    ("Session expiry (s)", "/session_expiry_secs"),
    ("Expires at", "/expires_at"),
    ("Messages queued", "/queued/messages"),
    ("Bytes queued", "/queued/bytes"),
    ("In flight", "/in_flight"),
    ("Most in flight", "/receive_maximum"),
    ("Will", "/will/topic"),
    ("Last disconnect", "/last_disconnect/time"),
    ("Its reason", "/last_disconnect/reason"),
];

const STORAGE: &[Column] = &[
    ("Enabled", "/enabled"),
    ("Cluster", "/cluster"),
    ("Folder", "/folder"),
    ("Sync interval (s)", "/sync_secs"),
    ("Used (bytes)", "/used_bytes"),
    ("Quota (bytes)", "/quota_bytes"),
    ("Full", "/full"),
    ("Syncs", "/syncs"),
    ("Time in syncs (s)", "/sync_secs_total"),
];

const DROPS: &[Column] =
    &[("dropped", "/count"), ("cause", "/cause"), ("explanation", "/explanation")];

const RECEIVERS: &[Column] = &[
    ("receiver", "/client_id"),
    ("outcome", "/outcome"),
    ("qos", "/qos"),
    ("filters", "/filters"),
    ("reason", "/reason"),
];

pub(super) fn status(status: &Value, out: &mut dyn Write) -> io::Result<()> {
    record(status, STATUS, out)?;
    section(&status["drops"], DROPS, out)
}

pub(super) fn client(client: &Value, out: &mut dyn Write) -> io::Result<()> {
    record(client, CLIENT, out)?;
    section(&client["drops"], DROPS, out)
}

pub(super) fn storage(storage: &Value, out: &mut dyn Write) -> io::Result<()> {
    record(storage, STORAGE, out)
}

pub(super) fn counts(counts: &Value, out: &mut dyn Write) -> io::Result<()> {
    record(counts, &[("Messages purged", "/purged"), ("Messages deleted", "/deleted")], out)
}

/// A pipe gets the bytes as they are.
pub(super) fn payload(message: &Value, out: &mut dyn Write) -> io::Result<()> {
    let text = message["payload"].as_str().unwrap_or_default();
    let bytes = match message["encoding"].as_str() {
        Some("base64") => BASE64.decode(text.as_bytes()).map_err(io::Error::other)?,
        _ => text.into(),
    };
    if !io::stdout().is_terminal() {
        return out.write_all(&bytes);
    }
    String::from_utf8_lossy(&bytes)
        .lines()
        .try_for_each(|line| writeln!(out, "{}", printable(line)))
}

pub(super) fn explanation(answer: &Value, out: &mut dyn Write) -> io::Result<()> {
    verdict("The publish", &answer["publish"], out)?;
    if let client @ Value::Object(_) = &answer["client"] {
        writeln!(out)?;
        verdict(&format!("For {}", cell(&client["client_id"])), client, out)?;
    }
    section(&answer["receivers"], RECEIVERS, out)?;
    let listed = answer["receivers"].as_array().map_or(0, Vec::len) as u64;
    match answer["total"].as_u64().unwrap_or_default() {
        0 if answer["publish"]["outcome"] != "refused" => {
            writeln!(out, "\nNo subscription matches.")
        }
        total if total > listed => writeln!(out, "and {} more", total - listed),
        _ => Ok(()),
    }
}

fn verdict(subject: &str, verdict: &Value, out: &mut dyn Write) -> io::Result<()> {
    let part = |pointer| cell_at(verdict, pointer);
    writeln!(out, "{subject}: {}. {}", part("/outcome"), part("/reason"))?;
    if verdict["filters"].as_array().is_some_and(|all| !all.is_empty()) {
        writeln!(out, "  Subscribed to: {}", part("/filters"))?;
    }
    if !verdict["rule"].is_null() {
        writeln!(out, "  {}:{}: {}", part("/rule/file"), part("/rule/line"), part("/rule/text"))?;
    }
    if !verdict["option"].is_null() {
        writeln!(out, "  Option: {}", part("/option"))?;
    }
    Ok(())
}

/// A table after an empty line, unless it has no rows.
fn section(items: &Value, columns: &[Column], out: &mut dyn Write) -> io::Result<()> {
    if items.as_array().is_none_or(Vec::is_empty) {
        return Ok(());
    }
    writeln!(out)?;
    rows(items, columns, out)
}
