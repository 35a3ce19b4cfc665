//! Prints what was found, for people or as JSON.

mod json;
mod notice;
mod text;

use std::io::{self, BufWriter, StdoutLock, Write};
use std::net::SocketAddr;
use std::time::Duration;

use dunlin_dissect::Explanation;
use jiff::Timestamp;

pub(super) use self::notice::Notice;

const WRITE_BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Style {
    Text { full: bool },
    Json,
}

/// A frame of a capture.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp {
    /// From 1, as Wireshark counts.
    pub(super) frame: u64,
    /// Since 1970. One kind of pcapng block has none.
    pub(super) time: Option<Duration>,
}

impl Stamp {
    fn utc(self) -> Option<String> {
        Some(format!("{:.6}", Timestamp::UNIX_EPOCH.checked_add(self.time?).ok()?))
    }
}

/// Where in a capture something was found.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) stamp: Stamp,
    /// From 1, in the order in which the connections were recognised.
    pub(super) connection: u64,
    pub(super) source: SocketAddr,
    pub(super) destination: SocketAddr,
}

#[derive(Clone, Copy, Default, serde::Serialize)]
pub(super) struct Tally {
    pub(super) packets: u64,
    pub(super) malformed: u64,
    pub(super) incomplete: u64,
    pub(super) missing_bytes: u64,
    pub(super) skipped_bytes: u64,
}

/// What a capture held besides packets.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub(super) struct Census {
    pub(super) frames: u64,
    pub(super) connections: u64,
    pub(super) other_connections: u64,
}

pub(super) struct Output {
    out: BufWriter<StdoutLock<'static>>,
    style: Style,
    show_secrets: bool,
    tally: Tally,
}

impl Output {
    pub(super) fn new(style: Style, show_secrets: bool) -> Self {
        let out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, io::stdout().lock());
        Self { out, style, show_secrets, tally: Tally::default() }
    }

    pub(super) fn tally(&self) -> Tally {
        self.tally
    }

    /// `start` is the packet's position in its stream.
    pub(super) fn packet(
        &mut self,
        place: Option<&Place>,
        start: u64,
        mut packet: Explanation<'_>,
    ) -> io::Result<()> {
        self.tally.packets += 1;
        self.tally.malformed += u64::from(!packet.faults.is_empty());
        self.tally.incomplete += u64::from(packet.cut.is_some());
        if !self.show_secrets {
            packet.mask_secrets();
        }
        match self.style {
            Style::Text { full } => text::packet(&mut self.out, place, start, &packet, full),
            Style::Json => json::packet(&mut self.out, place, start, &packet),
        }
    }

    pub(super) fn notice(&mut self, place: Option<&Place>, notice: Notice) -> io::Result<()> {
        match notice {
            Notice::Gap { len } => self.tally.missing_bytes += len,
            Notice::Skipped { len } => self.tally.skipped_bytes += len,
            _ => {}
        }
        match self.style {
            Style::Text { .. } => text::notice(&mut self.out, place, notice),
            Style::Json => json::notice(&mut self.out, place, notice),
        }
    }

    pub(super) fn summary(&mut self, census: Census) -> io::Result<()> {
        match self.style {
            Style::Text { .. } => text::summary(&mut self.out, census, self.tally),
            Style::Json => json::summary(&mut self.out, census, self.tally),
        }
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Such as `1 byte` or `2 bytes`.
fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
