//! A packet as a table of offsets, bytes and meanings.

use std::fmt::Write as _;
use std::io::{self, Write};

use dunlin_dissect::{Bits, Cut, Explanation, Fault, Field, Value};

use super::{Census, Notice, Place, Tally, count};
use crate::tools::terminal::printable;

const ROW_BYTES: usize = 8;
const OFFSET_WIDTH: usize = 6;
const BYTES_WIDTH: usize = 3 * ROW_BYTES - 1;
/// How much of a field is shown without `--full`.
const BRIEF_ROWS: usize = 4;
const BRIEF_CHARACTERS: usize = 256;

pub(super) fn packet(
    out: &mut impl Write,
    place: Option<&Place>,
    start: u64,
    packet: &Explanation<'_>,
    full: bool,
) -> io::Result<()> {
    heading(out, place)?;
    title(out, (place.is_none() && start > 0).then_some(start), packet)?;
    let mut table = Table { out, packet, full };
    for field in &packet.fields {
        table.field(field)?;
    }
    for fault in packet.faults.iter().filter(|fault| fault.offset >= packet.bytes.len()) {
        table.row(Some(fault.offset), "--", "")?;
        table.pointer(fault, 0)?;
    }
    if let Some(cause) = packet.cut.and_then(cause_words) {
        writeln!(out, "Incomplete after {}: {cause}.", count(packet.bytes.len() as u64, "byte"))?;
    }
    if packet.fields.iter().any(|field| field.masked_len > 0 && field.value != Value::Secret) {
        writeln!(out, "Bytes that could hold a secret are masked; --show-secrets prints them.")?;
    }
    writeln!(out)
}

pub(super) fn notice(
    out: &mut impl Write,
    place: Option<&Place>,
    notice: Notice,
) -> io::Result<()> {
    heading(out, place)?;
    writeln!(out, "Note: {notice}.\n")
}

pub(super) fn summary(out: &mut impl Write, census: Census, tally: Tally) -> io::Result<()> {
    let packets = count(tally.packets, "MQTT packet");
    let connections = count(census.connections, "connection");
    write!(out, "{}, {packets} on {connections}", count(census.frames, "frame"))?;
    for (number, words) in [
        (tally.malformed, format!("{} malformed", tally.malformed)),
        (tally.incomplete, format!("{} incomplete", tally.incomplete)),
        (tally.missing_bytes, count(tally.missing_bytes, "byte") + " missing"),
        (tally.skipped_bytes, count(tally.skipped_bytes, "byte") + " skipped"),
    ] {
        if number > 0 {
            write!(out, ", {words}")?;
        }
    }
    writeln!(out, ".")?;
    if census.other_connections > 0 {
        let others = count(census.other_connections, "other TCP connection");
        writeln!(out, "Left out {others}; --port reads those that show no CONNECT.")?;
    }
    Ok(())
}

fn heading(out: &mut impl Write, place: Option<&Place>) -> io::Result<()> {
    let Some(Place { stamp, connection, source, destination }) = place else { return Ok(()) };
    let time = stamp.utc().map(|time| time + ", ").unwrap_or_default();
    writeln!(out, "Frame {}, {time}connection {connection}, {source} > {destination}", stamp.frame)
}

fn title(out: &mut impl Write, start: Option<u64>, packet: &Explanation<'_>) -> io::Result<()> {
    match packet.packet_type {
        Some(packet_type) => write!(out, "{packet_type}")?,
        None => write!(out, "Unknown packet")?,
    }
    write!(out, ", MQTT {}", packet.version)?;
    if packet.version_is_assumed {
        write!(out, " (assumed)")?;
    }
    if let Some(len) = packet.len {
        write!(out, ", {len} bytes")?;
    }
    if let Some(start) = start {
        write!(out, ", from byte {start} of the input")?;
    }
    writeln!(out, "{}", if packet.faults.is_empty() { "" } else { ": MALFORMED" })
}

fn cause_words(cut: Cut) -> Option<&'static str> {
    Some(match cut {
        Cut::CaptureEnds => "the capture ends",
        Cut::ConnectionEnds => "the connection ends",
        Cut::Gap => "the capture has a gap",
        Cut::TooLong => "no more of a packet is kept",
        Cut::OutOfRoom => "too much is open at once",
        // The end of the input is a fault, and shown as one.
        _ => return None,
    })
}

struct Table<'a, W> {
    out: &'a mut W,
    packet: &'a Explanation<'a>,
    full: bool,
}

impl<W: Write> Table<'_, W> {
    fn field(&mut self, field: &Field) -> io::Result<()> {
        let packet = self.packet;
        let indent = if field.is_in_properties { "  " } else { "" };
        let mut words = format!("{indent}{}: {}", field.name, self.value(field));
        if !field.meaning.is_empty() {
            _ = write!(words, ", {}", field.meaning);
        }
        if field.range.is_empty() {
            return self.row(None, "", &words);
        }
        let visible_end = field.range.end - field.masked_len;
        let mut is_eliding = false;
        for (index, start) in field.range.clone().step_by(ROW_BYTES).enumerate() {
            let row = start..field.range.end.min(start + ROW_BYTES);
            let faults = packet.faults.iter().filter(|fault| row.contains(&fault.offset));
            if !self.full && index >= BRIEF_ROWS && faults.clone().next().is_none() {
                if !is_eliding {
                    self.row(None, "...", "")?;
                }
                is_eliding = true;
                continue;
            }
            is_eliding = false;
            let mut cells = String::new();
            for offset in row.clone() {
                if offset < visible_end {
                    _ = write!(cells, "{:02X} ", packet.bytes[offset]);
                } else {
                    cells.push_str("** ");
                }
            }
            self.row(Some(start), cells.trim_end(), if index == 0 { &words } else { "" })?;
            for fault in faults {
                self.pointer(fault, fault.offset - start)?;
            }
        }
        field.bits.iter().try_for_each(|bits| self.bits(bits))
    }

    fn value(&self, field: &Field) -> String {
        let bytes = self.packet.visible(field);
        let size = count(field.range.len() as u64, "byte");
        let is_prose = |text: &str| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
        match field.value {
            Value::Number(_) if field.masked_len > 0 => "masked".into(),
            Value::Number(number) if field.bits.is_empty() => number.to_string(),
            Value::Number(number) => format!("{number:#04X}"),
            _ if field.masked_len > 0 && bytes.is_empty() => format!("{size}, masked"),
            _ if field.masked_len > 0 => format!("{}, the rest masked", self.quote(bytes)),
            Value::Text => self.quote(bytes),
            _ if bytes.is_empty() => "empty".into(),
            Value::Unread => format!("{size}, {}", self.quote(bytes)),
            _ if str::from_utf8(bytes).is_ok_and(is_prose) => self.quote(bytes),
            _ => format!("{size} of binary data"),
        }
    }

    fn quote(&self, bytes: &[u8]) -> String {
        let limit = if self.full { usize::MAX } else { BRIEF_CHARACTERS };
        let mut items = bytes
            .utf8_chunks()
            .flat_map(|chunk| chunk.valid().chars().map(Ok).chain(chunk.invalid().iter().map(Err)));
        let mut quoted = String::new();
        for item in items.by_ref().take(limit) {
            match item {
                Ok(character @ ('"' | '\\')) => quoted.extend(['\\', character]),
                Ok(character) => quoted.push(character),
                Err(byte) => _ = write!(quoted, "\\x{byte:02X}"),
            }
        }
        match items.next() {
            Some(_) => format!("\"{}\"... ({} bytes in all)", printable(&quoted), bytes.len()),
            None => format!("\"{}\"", printable(&quoted)),
        }
    }

    fn bits(&mut self, bits: &Bits) -> io::Result<()> {
        let in_place = bits.value << bits.mask.trailing_zeros();
        let mut pattern: String = (0..8)
            .map(|index| 0x80 >> index)
            .map(|bit| match (bits.mask & bit, in_place & bit) {
                (0, _) => '.',
                (_, 0) => '0',
                _ => '1',
            })
            .collect();
        pattern.insert(4, ' ');
        let comma = if bits.meaning.is_empty() { "" } else { ", " };
        let words = format!("  {}: {}{comma}{}", bits.name, bits.value, bits.meaning);
        self.row(None, &format!("  {pattern}"), &words)
    }

    fn pointer(&mut self, fault: &Fault, column: usize) -> io::Result<()> {
        let Fault { offset, field, message, rule, .. } = fault;
        let indent = OFFSET_WIDTH + 2 + 3 * column;
        write!(self.out, "{:indent$}^^ Error at byte {offset}, {field}: {message}", "")?;
        match rule {
            Some(rule) => writeln!(self.out, " [{rule}]"),
            None => writeln!(self.out),
        }
    }

    fn row(&mut self, offset: Option<usize>, cells: &str, words: &str) -> io::Result<()> {
        let offset = offset.map(|offset| offset.to_string()).unwrap_or_default();
        if words.is_empty() {
            writeln!(self.out, "{offset:>OFFSET_WIDTH$}  {cells}")
        } else {
            writeln!(self.out, "{offset:>OFFSET_WIDTH$}  {cells:BYTES_WIDTH$}  {words}")
        }
    }
}
