//! The part of the compressed input that is in memory, and the places in it where blocks may start.

use std::collections::VecDeque;
use std::io::{self, BufRead};

use memchr::memmem::Finder;

use super::bits::Bits;
use super::{BLOCK_MAGIC, truncated};

const CHUNK_BYTES: usize = 1 << 18;
/// At any of the eight alignments, this many bytes lie wholly inside the magic number.
const NEEDLE_BYTES: usize = 5;

/// Positions are in bits from the start of the input.
pub struct Window<R> {
    input: R,
    has_ended: bool,
    bytes: Vec<u8>,
    /// How many bytes came before `bytes`.
    forgotten: u64,
    needles: [Finder<'static>; 8],
    guesses: VecDeque<u64>,
}

impl<R: BufRead> Window<R> {
    pub fn new(input: R) -> Self {
        let needle =
            |shift: usize| Finder::new(&(BLOCK_MAGIC << (8 - shift)).to_be_bytes()[2..2 + NEEDLE_BYTES]).into_owned();
        let needles = std::array::from_fn(needle);
        Self { input, has_ended: false, bytes: Vec::new(), forgotten: 0, needles, guesses: VecDeque::new() }
    }

    fn index(&self, position: u64) -> usize {
        (position / 8 - self.forgotten) as usize
    }

    /// The bytes from the one that holds `position`: at least `count`, unless the input ends.
    pub fn from(&mut self, position: u64, count: usize) -> io::Result<&[u8]> {
        while self.bytes.len() < self.index(position) + count && !self.has_ended {
            self.extend()?;
        }
        Ok(self.bytes.get(self.index(position)..).unwrap_or_default())
    }

    pub fn bits(&mut self, position: u64, count: u32) -> io::Result<u64> {
        let mut bits = Bits::new(self.from(position, 8)?, (position % 8) as usize);
        let value = bits.take(count);
        if bits.is_past_end() { Err(truncated()) } else { Ok(value) }
    }

    pub fn forget_before(&mut self, position: u64) {
        while self.guesses.pop_front_if(|guess| *guess < position).is_some() {}
        let index = self.index(position);
        if index > self.bytes.len() / 2 {
            self.bytes.drain(..index);
            self.forgotten += index as u64;
        }
    }

    /// The next likely block: its position and bytes. `None` if finding it takes over `limit` bytes.
    pub fn next_guess(&mut self, limit: usize) -> io::Result<Option<(u64, Vec<u8>)>> {
        while self.guesses.len() < 2 && !self.has_ended {
            if self.bytes.len() > limit {
                return Ok(None);
            }
            self.extend()?;
        }
        let Some(start) = self.guesses.pop_front() else { return Ok(None) };
        let end = self.guesses.front().map_or(self.bytes.len(), |next| self.index(*next) + 1);
        Ok(Some((start, self.bytes[self.index(start)..end].to_vec())))
    }

    fn extend(&mut self) -> io::Result<()> {
        // A needle may straddle two chunks, and the magic number starts in the byte before it.
        let searched = self.bytes.len().saturating_sub(NEEDLE_BYTES - 1).max(1);
        let chunk = self.input.fill_buf()?;
        let count = chunk.len().min(CHUNK_BYTES);
        self.bytes.extend_from_slice(&chunk[..count]);
        self.input.consume(count);
        self.has_ended = count == 0;

        let fresh = self.bytes.get(searched..).unwrap_or_default();
        let base = self.forgotten + searched as u64 - 1;
        let mut found = Vec::new();
        for (shift, needle) in (0..).zip(&self.needles) {
            found.extend(needle.find_iter(fresh).map(|at| (base + at as u64) * 8 + shift));
        }
        found.sort_unstable();
        self.guesses.extend(found);
        Ok(())
    }
}
