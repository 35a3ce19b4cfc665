//! One JSON object a line. The keys are described in `docs/decode.md`, and kept for good.

use std::io::{self, Write};
use std::net::SocketAddr;

use dunlin_dissect::Explanation;
use serde::Serialize;

use super::{Census, Notice, Place, Tally};
use crate::tools::terminal::printable_json;

#[derive(Serialize)]
#[serde(tag = "record", rename_all = "snake_case")]
enum Record<'a> {
    Packet {
        #[serde(flatten)]
        place: Option<PlaceKeys>,
        offset: u64,
        #[serde(flatten)]
        packet: &'a Explanation<'a>,
    },
    Notice {
        #[serde(flatten)]
        place: Option<PlaceKeys>,
        #[serde(flatten)]
        notice: Notice,
        message: String,
    },
    Summary {
        #[serde(flatten)]
        census: Census,
        #[serde(flatten)]
        tally: Tally,
    },
}

#[derive(Serialize)]
struct PlaceKeys {
    frame: u64,
    time: Option<String>,
    connection: u64,
    source: SocketAddr,
    destination: SocketAddr,
}

pub(super) fn packet(
    out: &mut impl Write,
    place: Option<&Place>,
    start: u64,
    packet: &Explanation<'_>,
) -> io::Result<()> {
    write(out, &Record::Packet { place: place.map(place_keys), offset: start, packet })
}

pub(super) fn notice(
    out: &mut impl Write,
    place: Option<&Place>,
    notice: Notice,
) -> io::Result<()> {
    write(
        out,
        &Record::Notice { place: place.map(place_keys), notice, message: notice.to_string() },
    )
}

pub(super) fn summary(out: &mut impl Write, census: Census, tally: Tally) -> io::Result<()> {
    write(out, &Record::Summary { census, tally })
}

fn place_keys(&Place { stamp, connection, source, destination }: &Place) -> PlaceKeys {
    PlaceKeys { frame: stamp.frame, time: stamp.utc(), connection, source, destination }
}

fn write(out: &mut impl Write, record: &Record<'_>) -> io::Result<()> {
    writeln!(out, "{}", printable_json(&serde_json::to_string(record)?))
}
