//! An open WebSocket.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

use super::decoder::{Decoder, End};
use super::failure;
use crate::transport::Stream;

/// Masking needs a copy, which this bounds. Some gateways take no larger frames either.
const MAX_FRAME_PAYLOAD_BYTES: usize = 32 << 10;

pub(super) struct Connection {
    below: Stream,
    /// What came in one read with the server's HTTP answer.
    early: Vec<u8>,
    decoder: Decoder,
    /// At most one frame.
    output: Vec<u8>,
    written_bytes: usize,
    is_pong_unflushed: bool,
    has_sent_close: bool,
}

impl Connection {
    pub(super) fn new(below: Stream, early: Vec<u8>) -> Self {
        Self {
            below,
            early,
            decoder: Decoder::default(),
            output: Vec::new(),
            written_bytes: 0,
            is_pong_unflushed: false,
            has_sent_close: false,
        }
    }

    /// Takes as much of `payload` as a frame holds, and returns how much that is.
    fn start_frame(&mut self, opcode: OpCode, payload: &[u8]) -> io::Result<usize> {
        let length = payload.len().min(MAX_FRAME_PAYLOAD_BYTES);
        let mask =
            getrandom::u32().map_err(|error| io::Error::other(error.to_string()))?.to_ne_bytes();
        let header = FrameHeader { opcode, mask: Some(mask), ..FrameHeader::default() };
        header.format(length as u64, &mut self.output).map_err(io::Error::other)?;
        let start = self.output.len();
        self.output.extend_from_slice(&payload[..length]);
        let (words, tail) = self.output[start..].as_chunks_mut::<4>();
        for word in words {
            *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
        }
        tail.iter_mut().zip(mask).for_each(|(byte, key)| *byte ^= key);
        Ok(length)
    }

    /// Writes the frame that has been started, and then any pong that is due.
    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            while self.written_bytes < self.output.len() {
                let rest = &self.output[self.written_bytes..];
                match ready!(Pin::new(&mut self.below).poll_write(cx, rest))? {
                    0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                    count => self.written_bytes += count,
                }
            }
            self.output.clear();
            self.written_bytes = 0;
            let Some(ping) = self.decoder.ping.take().filter(|_| !self.has_sent_close) else {
                return Poll::Ready(Ok(()));
            };
            self.start_frame(OpCode::Control(Control::Pong), &ping)?;
            self.is_pong_unflushed = true;
        }
    }

    fn poll_send_all(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(cx))?;
        ready!(Pin::new(&mut self.below).poll_flush(cx))?;
        self.is_pong_unflushed = false;
        Poll::Ready(Ok(()))
    }

    fn poll_close(&mut self, cx: &mut Context<'_>, code: CloseCode) -> Poll<io::Result<()>> {
        if !self.has_sent_close {
            ready!(self.poll_drain(cx))?;
            let code = u16::from(code).to_be_bytes();
            self.start_frame(OpCode::Control(Control::Close), &code)?;
            self.has_sent_close = true;
        }
        self.poll_send_all(cx)
    }

    fn poll_read_frames(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.early.is_empty() {
            return Pin::new(&mut self.below).poll_read(cx, buf);
        }
        let count = self.early.len().min(buf.remaining());
        buf.put_slice(self.early.drain(..count).as_slice());
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buf.filled().len();
        loop {
            // Reading never waits for these answers, and a failure to write shows in the next write.
            match self.decoder.end {
                Some(End::Closed) => {
                    let _ = self.poll_close(cx, CloseCode::Normal);
                    return Poll::Ready(Ok(()));
                }
                Some(End::Fault(what)) => {
                    let _ = self.poll_close(cx, CloseCode::Protocol);
                    return Poll::Ready(Err(
                        failure(format_args!("the server sent {what}")).into_io()
                    ));
                }
                None if self.decoder.ping.is_some() || self.is_pong_unflushed => {
                    let _ = self.poll_send_all(cx);
                }
                None => {}
            }
            ready!(self.poll_read_frames(cx, buf))?;
            let frames = &mut buf.filled_mut()[start..];
            if frames.is_empty() {
                return Poll::Ready(Ok(()));
            }
            let payload_bytes = self.decoder.decode(frames);
            buf.set_filled(start + payload_bytes);
            if payload_bytes > 0 {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.has_sent_close {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        ready!(self.poll_drain(cx))?;
        // [MQTT-6.0.0-1] [MQTT5-6.0.0-1]
        Poll::Ready(self.start_frame(OpCode::Data(Data::Binary), bytes))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_send_all(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_close(cx, CloseCode::Normal))?;
        Pin::new(&mut self.below).poll_shutdown(cx)
    }
}
