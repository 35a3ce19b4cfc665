//! Reads the log back, and tells a torn tail from damage.

use super::{BLOCK_BYTES, BLOCKS_PER_CALL, Header, MAGIC, Place, segment_name, segment_number};
use crate::store::disk::Disk;
use crate::store::error::{Damage, StoreError};
use crate::store::time::Stamp;

/// Gives `on_frame` each whole frame from `from` on, or all if that is not known, with the place
/// after it. Returns a place beyond all that is on the disk.
pub(in crate::store) fn scan(
    disk: &dyn Disk,
    from: Option<Place>,
    damage: &mut Vec<Damage>,
    on_frame: impl FnMut(Stamp, &mut Vec<u8>, Place) -> Result<(), StoreError>,
) -> Result<Place, StoreError> {
    let numbers: Vec<u64> = disk.names()?.iter().filter_map(|name| segment_number(name)).collect();
    let first = from.map_or(0, |place| place.segment);
    let mut scan = Scan {
        expected: from.map(|place| place.sequence),
        expected_in: first,
        frame: Vec::new(),
        stamp: Stamp::default(),
        read_bytes: 0,
        last_unsound: 0,
        damage,
        on_frame,
    };
    for &number in numbers.iter().filter(|&&number| number >= first) {
        let is_filled = scan.segment(disk, number)?;
        if is_filled && numbers.binary_search(&(number + 1)).is_err() {
            scan.damage.push(missing_segment(number + 1));
        }
    }
    // Only one write can be torn, so with a later one begun, this one was whole once.
    if let Some(expected) = scan.expected.filter(|&expected| scan.last_unsound > expected) {
        let finding = format!(
            "has wrong checksums in the log's last writes, from number {expected} on, which are lost"
        );
        scan.report(scan.expected_in, finding);
    }
    Ok(Place {
        segment: numbers.last().map_or(first, |&last| last.max(first)) + 1,
        sequence: scan.expected.unwrap_or(1),
    })
}

pub(in crate::store) fn missing_segment(number: u64) -> Damage {
    let finding = "is missing, with whatever was logged in it".into();
    Damage { file: segment_name(number), finding }
}

struct Scan<'a, F> {
    /// The sequence number of the frame that is being put together, and where it should begin.
    expected: Option<u64>,
    expected_in: u64,
    /// Its records and stamp, and how much of it has been read.
    frame: Vec<u8>,
    stamp: Stamp,
    read_bytes: u32,
    /// The highest sequence number in a block with a wrong checksum.
    last_unsound: u64,
    damage: &'a mut Vec<Damage>,
    on_frame: F,
}

impl<F: FnMut(Stamp, &mut Vec<u8>, Place) -> Result<(), StoreError>> Scan<'_, F> {
    /// Returns whether the segment's last block has been used.
    fn segment(&mut self, disk: &dyn Disk, number: u64) -> Result<bool, StoreError> {
        let name = segment_name(number);
        let file = disk.open_file(&name)?;
        let len = file.len().map_err(|error| disk.error("read", &name, error))?;
        let blocks = len / BLOCK_BYTES as u64;
        let mut is_cut_short = blocks < 2 || len % BLOCK_BYTES as u64 != 0;
        let (mut overwritten_blocks, mut is_filled) = (0, false);
        let mut buffer = Vec::new();
        for first in (0..blocks).step_by(BLOCKS_PER_CALL) {
            buffer.resize((blocks - first).min(BLOCKS_PER_CALL as u64) as usize * BLOCK_BYTES, 0);
            let reading = file.read_at(first * BLOCK_BYTES as u64, &mut buffer);
            reading.map_err(|error| disk.error("read", &name, error))?;
            for (index, block) in (first..).zip(buffer.chunks(BLOCK_BYTES)) {
                overwritten_blocks += u64::from(!block.starts_with(MAGIC));
                if let Some((header, piece)) = Header::parse(block)
                    && header.segment == number
                {
                    is_cut_short |= blocks < u64::from(header.segment_blocks);
                    is_filled = index + 1 == u64::from(header.segment_blocks);
                    self.block(header, piece, number + u64::from(is_filled))?;
                } else if let Some((header, _)) = Header::claimed(block)
                    && header.segment == number
                {
                    self.last_unsound = self.last_unsound.max(header.sequence);
                }
            }
        }
        if is_cut_short {
            let finding = format!("is cut short at {len} bytes; whatever was logged after is lost");
            self.report(number, finding);
        }
        if overwritten_blocks > 0 {
            let finding = format!(
                "has {overwritten_blocks} of its {blocks} blocks overwritten; whatever was logged \
                 in them since the checkpoint is lost"
            );
            self.report(number, finding);
        }
        Ok(is_filled)
    }

    fn block(&mut self, header: Header, piece: &[u8], next_in: u64) -> Result<(), StoreError> {
        match self.expected {
            Some(expected) if header.sequence < expected => return Ok(()),
            Some(expected) if header.sequence == expected => {}
            expected => {
                // A frame is written only once the one before is synced, so that was not torn.
                if let Some(expected) = expected {
                    let (count, last) = (header.sequence - expected, header.sequence - 1);
                    let finding =
                        format!("lacks {count} of the log's writes, numbered {expected} to {last}");
                    self.report(self.expected_in, finding);
                }
                self.expect(header.sequence, header.segment);
            }
        }
        if header.offset != self.read_bytes {
            return Ok(());
        }
        let records = match piece.split_first_chunk() {
            Some((stamp, records)) if header.offset == 0 => {
                self.stamp = Stamp::from_bytes(*stamp);
                records
            }
            _ => piece,
        };
        self.frame.extend_from_slice(records);
        self.read_bytes += piece.len() as u32;
        if self.read_bytes == header.frame_bytes {
            let after = Place { segment: next_in, sequence: header.sequence + 1 };
            (self.on_frame)(self.stamp, &mut self.frame, after)?;
            self.expect(after.sequence, after.segment);
        }
        Ok(())
    }

    fn expect(&mut self, sequence: u64, segment: u64) {
        (self.expected, self.expected_in, self.read_bytes) = (Some(sequence), segment, 0);
        self.frame.clear();
    }

    fn report(&mut self, segment: u64, finding: String) {
        self.damage.push(Damage { file: segment_name(segment), finding });
    }
}
