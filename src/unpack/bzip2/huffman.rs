//! One canonical Huffman code of a block.

use std::io;

use super::bits::Bits;
use super::damaged;

const MAX_LENGTH: usize = 20;
/// Codes up to this long take one lookup.
const FAST_BITS: usize = 11;

pub struct Code {
    /// `symbol << 5 | length`, or zero for a longer code.
    fast: [u16; 1 << FAST_BITS],
    /// For each length, the end of its codes when all are padded to `MAX_LENGTH` bits.
    ends: [u32; MAX_LENGTH + 1],
    by_length: [Vec<u16>; MAX_LENGTH + 1],
}

impl Code {
    /// Reads the code's lengths, each of which is stored as steps from the one before.
    pub fn read(bits: &mut Bits<'_>, symbols: u16) -> io::Result<Self> {
        let mut code = Self { fast: [0; _], ends: [0; _], by_length: Default::default() };
        let mut length = bits.take(5) as usize;
        for symbol in 0..symbols {
            loop {
                if !(1..=MAX_LENGTH).contains(&length) {
                    return Err(damaged("a code's length is out of range"));
                }
                if !bits.flag() {
                    break;
                }
                length = if bits.flag() { length - 1 } else { length + 1 };
            }
            code.by_length[length].push(symbol);
        }

        let mut next = 0;
        for length in 1..=MAX_LENGTH {
            for &symbol in &code.by_length[length] {
                let start = next;
                next += 1 << (MAX_LENGTH - length);
                if next > 1 << MAX_LENGTH {
                    return Err(damaged("a table holds too many codes"));
                }
                if length <= FAST_BITS {
                    let shift = MAX_LENGTH - FAST_BITS;
                    code.fast[start >> shift..next >> shift].fill(symbol << 5 | length as u16);
                }
            }
            code.ends[length] = next as u32;
        }
        Ok(code)
    }

    /// The symbol at the top of `word`, and the length of its code.
    #[inline]
    pub fn decode(&self, word: u64) -> Option<(usize, usize)> {
        match usize::from(self.fast[(word >> (64 - FAST_BITS)) as usize]) {
            0 => self.decode_long((word >> (64 - MAX_LENGTH)) as u32),
            entry => Some((entry >> 5, entry & 31)),
        }
    }

    fn decode_long(&self, padded: u32) -> Option<(usize, usize)> {
        let length = (FAST_BITS + 1..=MAX_LENGTH).find(|length| padded < self.ends[*length])?;
        let rank = (padded - self.ends[length - 1]) >> (MAX_LENGTH - length);
        Some((self.by_length[length][rank as usize].into(), length))
    }
}
