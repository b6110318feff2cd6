//! A block's last step: four equal bytes are followed by a count of further ones.

use std::io::{self, Read};

use crc::{CRC_32_BZIP2, Crc, Digest, Table};

use super::block::Block;
use super::damaged;

static CRC: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_BZIP2);

pub struct Runs {
    block: Block,
    /// The bytes from `next` to `plain_end` are copied as they are, and then comes a count.
    next: usize,
    plain_end: usize,
    repeats: usize,
    repeated: u8,
    digest: Digest<'static, u32, Table<16>>,
}

impl Runs {
    pub fn new(block: Block) -> Self {
        let plain_end = plain_length(&block.bytes);
        Self { block, next: 0, plain_end, repeats: 0, repeated: 0, digest: CRC.digest() }
    }
}

impl Read for Runs {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = &self.block.bytes;
        let mut filled = 0;
        while filled < buffer.len() {
            let room = &mut buffer[filled..];
            if self.repeats > 0 {
                let count = self.repeats.min(room.len());
                room[..count].fill(self.repeated);
                self.repeats -= count;
                filled += count;
            } else if self.next < self.plain_end {
                let count = (self.plain_end - self.next).min(room.len());
                room[..count].copy_from_slice(&bytes[self.next..][..count]);
                self.next += count;
                filled += count;
            } else if let Some(count) = bytes.get(self.next) {
                (self.repeats, self.repeated) = (usize::from(*count), bytes[self.next - 1]);
                self.next += 1;
                self.plain_end = self.next + plain_length(&bytes[self.next..]);
            } else if filled == 0 && self.digest.clone().finalize() != self.block.checksum {
                return Err(damaged("a block's checksum is wrong"));
            } else {
                break;
            }
        }
        self.digest.update(&buffer[..filled]);
        Ok(filled)
    }
}

/// How many bytes there are up to the end of the first four equal ones.
fn plain_length(bytes: &[u8]) -> usize {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let mut start = 0;
    // Each word answers for the runs that begin in its first five bytes.
    while let Some(word) = bytes[start..].first_chunk().copied().map(u64::from_le_bytes) {
        let steps = word ^ word >> 8;
        let changes = steps | steps >> 8 | steps >> 16;
        let runs = !(((changes & LOW_BITS) + LOW_BITS) | changes) & 0x80_8080_8080;
        if runs != 0 {
            return start + runs.trailing_zeros() as usize / 8 + 4;
        }
        start += 5;
    }
    let run = bytes[start..].windows(4).position(|four| four.iter().all(|byte| *byte == four[0]));
    run.map_or(bytes.len(), |at| start + at + 4)
}
