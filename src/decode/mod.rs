//! `dunlin decode`: explains MQTT bytes field by field.
//!
//! Hex and raw bytes are one `Stream`, and a capture has one for each direction of a connection.
//! A stream cuts its bytes into packets, `dunlin_dissect` explains each, and `output` prints it.

mod capture;
mod hex;
mod input;
mod output;
mod resync;
mod stream;

use std::ffi::OsString;
use std::io::{self, BufRead};

use dunlin_codec::Version;
use dunlin_dissect::{Cut, Dialect};

use self::input::{Form, Input};
use self::output::{Output, Style};
use self::stream::{Context, Stream};
use crate::Status;
use crate::tools::terminal::printable;

const EXAMPLES: &str = "Examples:
  dunlin decode 30 07 00 03 61 2f 62 68 69
  dunlin decode traffic.pcapng
  tcpdump -U -w - port 1883 | dunlin decode --json

The exit status is 1 if a packet is malformed, and 2 if the input cannot be read.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Bytes in hex, or a file of hex, raw bytes, pcap or pcapng [default: the standard input]
    #[arg(value_name = "HEX|FILE")]
    operands: Vec<OsString>,

    /// What the file or the standard input holds [default: told from its first bytes]
    #[arg(long, value_enum, value_name = "FORM")]
    input: Option<Form>,

    /// The version where no CONNECT gives it [default: 311, or 5 for what only that allows]
    #[arg(short = 'V', long, value_enum, value_name = "VERSION")]
    protocol_version: Option<VersionName>,

    /// In a capture, read the connections on this port and no others; may be repeated
    #[arg(short, long = "port", value_name = "PORT")]
    ports: Vec<u16>,

    /// Print one JSON object a line
    #[arg(long)]
    json: bool,

    /// Print long fields in full
    #[arg(long)]
    full: bool,

    /// Print passwords and authentication data
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum VersionName {
    #[value(name = "31", aliases = ["3.1", "mqttv31"])]
    V3_1,
    #[value(name = "311", aliases = ["3.1.1", "mqttv311"])]
    V3_1_1,
    #[value(name = "5", aliases = ["5.0", "mqttv5"])]
    V5,
}

enum Failure {
    Input(String),
    Output(io::Error),
}

/// Only writing gives a bare I/O error: an error of reading is given its context where it arises.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

pub(crate) fn run(args: &Args) -> Status {
    let style = if args.json { Style::Json } else { Style::Text { full: args.full } };
    let mut output = Output::new(style, args.show_secrets);
    let decoded = args.decode(&mut output);
    let flushed = output.flush().map_err(Failure::Output);
    let cause = match decoded.and(flushed) {
        Err(Failure::Input(cause)) => cause,
        Err(Failure::Output(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
            format!("cannot write the output: {error}")
        }
        _ if output.tally().malformed > 0 => return Status::Failure,
        _ => return Status::Success,
    };
    // A line break in a file's name must not start another line.
    Status::Trouble.because(printable(&cause))
}

impl Args {
    fn decode(&self, output: &mut Output) -> Result<(), Failure> {
        let dialect = Dialect::new(self.protocol_version.map(|name| match name {
            VersionName::V3_1 => Version::V3_1,
            VersionName::V3_1_1 => Version::V3_1_1,
            VersionName::V5 => Version::V5,
        }));
        let input = Input::open(&self.operands, self.input).map_err(Failure::Input)?;
        if input.is_capture {
            capture::decode(input, &self.ports, dialect, output)
        } else {
            decode_bytes(input, dialect, output)
        }
    }
}

fn decode_bytes(
    mut input: Input,
    mut dialect: Dialect,
    output: &mut Output,
) -> Result<(), Failure> {
    let mut context = Context { dialect: &mut dialect, place: None, output };
    let mut stream = Stream::from_start();
    loop {
        let bytes = match input.reader.fill_buf() {
            Ok([]) => return Ok(stream.end(Cut::InputEnds, &mut context)?),
            Ok(bytes) => bytes,
            Err(error) => return Err(Failure::Input(input::unreadable(&input.name, &error))),
        };
        stream.push(bytes, &mut context)?;
        let len = bytes.len();
        input.reader.consume(len);
        context.output.flush()?;
    }
}
