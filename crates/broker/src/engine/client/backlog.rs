//! Input that cannot be handled yet: part of a packet, or packets that wait for something.

use dunlin_codec::FixedHeader;

use super::output::Buffers;

/// It grows with the bytes that arrive, never with a length that was announced.
#[derive(Debug, Default)]
pub(in crate::engine) struct Backlog(Option<Box<Input>>);

/// The worker lends it for as long as it has bytes.
#[derive(Debug, Default)]
pub(super) struct Input {
    pub(super) bytes: Vec<u8>,
    handled: usize,
}

impl Backlog {
    #[inline]
    pub(in crate::engine) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(in crate::engine) fn unhandled(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |input| &input.bytes[input.handled..])
    }

    /// A buffer that has held more, or that was lent, is not free for being nearly empty.
    pub(super) fn held_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |input| input.bytes.len().max(input.bytes.capacity() / 5 * 4))
    }

    pub(in crate::engine) fn append(&mut self, more: &[u8], buffers: &mut Buffers) {
        if more.is_empty() {
            return;
        }
        let input = self.0.get_or_insert_with(|| buffers.lend_input(more.len()));
        input.bytes.drain(..std::mem::take(&mut input.handled));
        if input.bytes.len() + more.len() > input.bytes.capacity() {
            // It is moved, and to pages that the system has to provide.
            buffers.work += 4 * input.bytes.len();
            // Not doubled: the spare room may lie on pages that other buffers have left resident.
            input.bytes.reserve_exact(more.len().max(input.bytes.len() / 4));
        }
        input.bytes.extend_from_slice(more);
    }

    /// Takes from `input` just what the first packet lacks, so that the rest is handled in place.
    pub(in crate::engine) fn complete_from(&mut self, input: &mut &[u8], buffers: &mut Buffers) {
        while !input.is_empty() {
            let lacking = match FixedHeader::parse(self.unhandled()) {
                Ok(Some(header)) => header.packet_len().saturating_sub(self.unhandled().len()),
                Ok(None) => 1,
                Err(_) => 0,
            };
            if lacking == 0 {
                return;
            }
            let (taken, rest) = input.split_at(lacking.min(input.len()));
            self.append(taken, buffers);
            *input = rest;
        }
    }

    pub(in crate::engine) fn consume(&mut self, count: usize, buffers: &mut Buffers) {
        let is_used_up = |input: &mut Box<Input>| {
            input.handled += count;
            input.handled == input.bytes.len()
        };
        if let Some(mut input) = self.0.take_if(is_used_up) {
            input.bytes.clear();
            input.handled = 0;
            buffers.take_back_input(input);
        }
    }
}
