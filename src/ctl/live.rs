//! Prints a live stream: `watch` and `trace`.

use std::io::{self, Write};

use reqwest::Method;
use serde_json::Value;

use super::api::Query;
use super::table::{Column, cell_at, rows};
use super::{Failure, Run};
use crate::tools::terminal::printable_json;

const FIELDS: &[Column] = &[
    ("  offset", "/offset"),
    ("field", "/name"),
    ("value", "/value"),
    ("meaning", "/meaning"),
    ("bytes", "/bytes"),
];

impl Run {
    /// Notices go to the standard error, unless all is to be JSON.
    pub(super) async fn follow(
        &self,
        route: &str,
        query: Query,
        count: Option<u64>,
        with_fields: bool,
    ) -> Result<(), Failure> {
        let mut response = self.api.open(Method::GET, route, &query, None).await?;
        let (mut left, mut unread) = (count.unwrap_or(u64::MAX), Vec::new());
        while left > 0 {
            let chunk = response.chunk().await.ok().flatten();
            unread.extend(chunk.ok_or(
                "the stream has ended: the broker has stopped, or the token has changed".to_owned(),
            )?);
            let whole_bytes = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            let mut out = io::BufWriter::new(io::stdout().lock());
            for record in serde_json::Deserializer::from_slice(&unread[..whole_bytes]).into_iter() {
                let record: Value =
                    record.map_err(|error| format!("the stream is not JSON: {error}"))?;
                match record["record"].as_str() {
                    _ if left == 0 => break,
                    Some("heartbeat") => {}
                    _ if self.json => writeln!(out, "{}", printable_json(&record.to_string()))?,
                    _ => print(&record, with_fields, &mut out)?,
                }
                left -= u64::from(record["record"] == "message" || record["record"] == "packet");
            }
            out.flush()?;
            unread.drain(..whole_bytes);
        }
        Ok(())
    }
}

fn print(record: &Value, with_fields: bool, out: &mut dyn Write) -> io::Result<()> {
    let part = |pointer| cell_at(record, pointer);
    let time = part("/time");
    match record["record"].as_str().unwrap_or_default() {
        "ready" => writeln!(io::stderr(), "Listening; Ctrl-C stops."),
        "skipped" => {
            out.flush()?;
            writeln!(io::stderr(), "Skipped {} here, since they came too fast.", part("/count"))
        }
        "message" => {
            let form = if record["encoding"] == "base64" { "base64:" } else { "" };
            let rest = if record["truncated"] == true {
                format!("... ({} bytes)", part("/size"))
            } else {
                String::new()
            };
            writeln!(
                out,
                "{time} {} {} {form}{}{rest}",
                part("/publisher"),
                part("/topic"),
                part("/payload")
            )
        }
        "packet" => {
            let summary = record["summary"]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(|_| part("/summary"));
            let line = format!(
                "{time} {:3} {:11} {}",
                part("/direction"),
                part("/type"),
                summary.unwrap_or_default()
            );
            writeln!(out, "{}", line.trim_end())?;
            if with_fields { rows(&shown_fields(record), FIELDS, out) } else { Ok(()) }
        }
        "closed" => writeln!(out, "{time} --- {} is closed: {}", part("/address"), part("/reason")),
        _ => Ok(()),
    }
}

/// Indented under their packet. What is masked says so, or it would look empty.
fn shown_fields(packet: &Value) -> Value {
    let mut fields = packet["fields"].clone();
    for field in fields.as_array_mut().into_iter().flatten().filter(|field| field.is_object()) {
        field["offset"] = format!("  {}", field["offset"]).into();
        if field["masked"] == true {
            field["value"] = "(masked)".into();
        }
    }
    fields
}
