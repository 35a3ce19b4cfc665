//! Lays out JSON as columns. A client's text never reaches the terminal as anything but text.

use std::io::{self, Write};

use serde_json::Value;

use crate::tools::terminal::printable;

/// A heading, and a JSON pointer to what stands under it.
pub(super) type Column = (&'static str, &'static str);

/// A longer cell does not widen its column for all the others.
const MAX_WIDTH: usize = 48;

pub(super) fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Bool(is_so) => if *is_so { "yes" } else { "no" }.into(),
        Value::String(text) if text.is_empty() => "-".into(),
        Value::String(text) => printable(text),
        Value::Array(all) if all.is_empty() => "-".into(),
        Value::Array(all) => all.iter().map(cell).collect::<Vec<_>>().join(" "),
        other => printable(&other.to_string()),
    }
}

pub(super) fn cell_at(item: &Value, pointer: &str) -> String {
    cell(item.pointer(pointer).unwrap_or(&Value::Null))
}

/// One line for each of `items`, under the headings.
pub(super) fn rows(items: &Value, columns: &[Column], out: &mut dyn Write) -> io::Result<()> {
    // Only a cluster has nodes.
    let has_nodes = items.get(0).is_some_and(|first| first["node"].is_string());
    let columns =
        Vec::from_iter(columns.iter().filter(|(_, pointer)| has_nodes || *pointer != "/node"));
    let headings = columns.iter().map(|(heading, _)| heading.to_uppercase()).collect();
    let row = |item| columns.iter().map(|(_, pointer)| cell_at(item, pointer)).collect();
    let items = items.as_array().into_iter().flatten();
    align(&Vec::from_iter([headings].into_iter().chain(items.map(row))), out)
}

/// One line for each of `columns` that `item` has.
pub(super) fn record(item: &Value, columns: &[Column], out: &mut dyn Write) -> io::Result<()> {
    let present = columns
        .iter()
        .filter(|(_, pointer)| item.pointer(pointer).is_some_and(|value| !value.is_null()));
    align(
        &Vec::from_iter(
            present.map(|(name, pointer)| vec![format!("{name}:"), cell_at(item, pointer)]),
        ),
        out,
    )
}

fn align(rows: &[Vec<String>], out: &mut dyn Write) -> io::Result<()> {
    let width_of = |at: usize| {
        rows.iter().map(|row| row[at].chars().count()).filter(|&width| width <= MAX_WIDTH).max()
    };
    let widths: Vec<_> =
        (0..rows.first().map_or(0, Vec::len)).map(|at| width_of(at).unwrap_or(0)).collect();
    for row in rows {
        let (last, others) = row.split_last().expect("there is a column");
        others.iter().zip(&widths).try_for_each(|(cell, &width)| write!(out, "{cell:width$}  "))?;
        writeln!(out, "{last}")?;
    }
    Ok(())
}
