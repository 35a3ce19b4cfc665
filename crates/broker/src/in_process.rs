//! The client's end of an MQTT 5.0 connection on a pipe, as handles and bridges have one.
//!
//! All that is half read or half written is kept here and not in a future, so any can be dropped.

use std::task::{Context, Poll, ready};
use std::{iter, mem};

use dunlin_codec::{
    Connect, EncodeError, FixedHeader, Packet, Properties, Property, ReasonCode, Version,
};

use crate::net::{Letter, Mailbox, PIPE_BYTES, PipeEnd, pipe};

/// What a buffer keeps of the room that a large packet made it take.
const SPARE_BYTES: usize = 2 * PIPE_BYTES;

const VALID: &str = "the broker sends only valid packets";

/// Hands `worker` a new connection, whose output starts with CONNECT. Without a `client_id` the
/// session is a new one.
pub(crate) fn connect(
    worker: &Mailbox,
    client_id: Option<&str>,
    properties: Properties<'_>,
) -> (PipeEnd, Output) {
    let (pipe, stream) = pipe();
    worker.send(Letter::InProcess(stream));
    let connect = Packet::Connect(Connect {
        version: Version::V5,
        bridge: false,
        clean_start: client_id.is_none(),
        keep_alive_secs: 0,
        client_id: client_id.unwrap_or_default(),
        will: None,
        username: None,
        password: None,
        properties,
    });
    let mut output = Output { bytes: Vec::new(), written: 0 };
    output.push(&connect).expect("the configuration allows only valid client ids");
    (pipe, output)
}

/// The broker's own words for a reason code, if it gave any.
pub(crate) fn explain(code: ReasonCode, properties: Properties<'_>) -> String {
    let words = properties.iter().find_map(|property| match property {
        Property::ReasonString(words) => Some(words.to_owned()),
        _ => None,
    });
    words.unwrap_or_else(|| code.to_string())
}

#[derive(Debug)]
pub(crate) struct Output {
    bytes: Vec<u8>,
    /// The start of `bytes` that the pipe has taken.
    written: usize,
}

impl Output {
    pub(crate) fn push(&mut self, packet: &Packet<'_>) -> Result<(), EncodeError> {
        packet.encode(Version::V5, &mut self.bytes)
    }

    /// Ready once it is empty. If the broker has closed, it is for reading to say so.
    pub(crate) fn poll_flush(&mut self, pipe: &PipeEnd, context: &Context<'_>) -> Poll<()> {
        while self.written < self.bytes.len() {
            match ready!(pipe.poll_write(context, &self.bytes[self.written..])) {
                0 => break,
                count => self.written += count,
            }
        }
        self.bytes.clear();
        self.bytes.shrink_to(SPARE_BYTES);
        self.written = 0;
        Poll::Ready(())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Input {
    bytes: Vec<u8>,
    /// The start of `bytes` that has been handed out.
    taken: usize,
}

impl Input {
    /// Ready with `true` once there is a whole packet, and with `false` at the end of the stream.
    /// The pipe is read only while there is none, so a slow reader's backlog stays with the broker.
    pub(crate) fn poll_fill(&mut self, pipe: &PipeEnd, context: &Context<'_>) -> Poll<bool> {
        while whole_frame(&self.bytes[self.taken..]).is_none() {
            if self.taken > 0 {
                self.bytes.drain(..mem::take(&mut self.taken));
                self.bytes.shrink_to(SPARE_BYTES);
            }
            if ready!(pipe.poll_read(context, &mut self.bytes)) == 0 {
                return Poll::Ready(false);
            }
        }
        Poll::Ready(true)
    }

    /// The whole packets at hand. Those that are not asked for stay.
    pub(crate) fn packets(&mut self) -> impl Iterator<Item = Packet<'_>> {
        let (bytes, taken) = (&self.bytes, &mut self.taken);
        iter::from_fn(move || {
            let (header, frame) = whole_frame(&bytes[*taken..])?;
            *taken += frame.len();
            Some(Packet::decode_frame(header, frame, Version::V5).expect(VALID))
        })
    }
}

fn whole_frame(bytes: &[u8]) -> Option<(FixedHeader, &[u8])> {
    let header = FixedHeader::parse(bytes).expect(VALID)?;
    Some((header, bytes.get(..header.packet_len())?))
}
