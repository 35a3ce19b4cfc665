//! The write-ahead log: its blocks, and the names of its segments.

mod append;
mod scan;
mod segments;

use serde::{Deserialize, Serialize};

pub(super) use append::Appender;
pub(super) use scan::{missing_segment, scan};
pub(super) use segments::Segments;

/// What a disk may tear as a whole, so that no two frames share one.
pub(super) const BLOCK_BYTES: usize = 4096;
const HEADER_BYTES: usize = 36;
pub(super) const PIECE_BYTES: usize = BLOCK_BYTES - HEADER_BYTES;
const MAGIC: &[u8; 4] = b"DNL1";
/// Blocks in one read or write. They stay in the processor's cache from the CRC to the copy.
const BLOCKS_PER_CALL: usize = 64;

/// Where the log goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Place {
    /// The segment in which the next frame begins.
    pub(super) segment: u64,
    /// That frame's sequence number.
    pub(super) sequence: u64,
}

/// The default is that of a block which was never used, for no segment has the number 0.
#[derive(Clone, Copy, Debug, Default)]
struct Header {
    segment_blocks: u32,
    segment: u64,
    sequence: u64,
    offset: u32,
    frame_bytes: u32,
}

impl Header {
    /// Appends a block whose piece is the two parts.
    fn push_block(self, parts: [&[u8]; 2], out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(MAGIC);
        out.extend_from_slice(&[0; 4]);
        out.extend_from_slice(&self.segment_blocks.to_le_bytes());
        out.extend_from_slice(&self.segment.to_le_bytes());
        out.extend_from_slice(&self.sequence.to_le_bytes());
        out.extend_from_slice(&self.offset.to_le_bytes());
        out.extend_from_slice(&self.frame_bytes.to_le_bytes());
        parts.iter().for_each(|part| out.extend_from_slice(part));
        out.resize(start + BLOCK_BYTES, 0);
        let crc = crc32fast::hash(&out[start + 8..]);
        out[start + 4..start + 8].copy_from_slice(&crc.to_le_bytes());
    }

    /// The header and piece of a block, if its checksum is right.
    fn parse(block: &[u8]) -> Option<(Self, &[u8])> {
        let (crc, rest) = block.strip_prefix(MAGIC)?.split_first_chunk()?;
        Self::claimed(block).filter(|_| u32::from_le_bytes(*crc) == crc32fast::hash(rest))
    }

    /// The same, whatever its checksum.
    fn claimed(block: &[u8]) -> Option<(Self, &[u8])> {
        let (_crc, rest) = block.strip_prefix(MAGIC)?.split_first_chunk::<4>()?;
        let (segment_blocks, rest) = rest.split_first_chunk()?;
        let (segment, rest) = rest.split_first_chunk()?;
        let (sequence, rest) = rest.split_first_chunk()?;
        let (offset, rest) = rest.split_first_chunk()?;
        let (frame_bytes, rest) = rest.split_first_chunk()?;
        let header = Self {
            segment_blocks: u32::from_le_bytes(*segment_blocks),
            segment: u64::from_le_bytes(*segment),
            sequence: u64::from_le_bytes(*sequence),
            offset: u32::from_le_bytes(*offset),
            frame_bytes: u32::from_le_bytes(*frame_bytes),
        };
        let remaining_bytes = header.frame_bytes.checked_sub(header.offset)? as usize;
        Some((header, &rest[..remaining_bytes.min(rest.len())]))
    }
}

pub(super) fn segment_name(number: u64) -> String {
    format!("log-{number:016x}")
}

pub(super) fn segment_number(name: &str) -> Option<u64> {
    let number = u64::from_str_radix(name.strip_prefix("log-")?, 16).ok()?;
    (segment_name(number) == name).then_some(number)
}

/// What a frame with these records takes up.
pub(super) fn logged_bytes(record_bytes: usize) -> u64 {
    (super::Stamp::BYTES + record_bytes).div_ceil(PIECE_BYTES) as u64 * BLOCK_BYTES as u64
}
