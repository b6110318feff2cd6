//! Decodes one block, up to its last step: the runs, which can make it fifty times longer.

use std::io;

use super::bits::Bits;
use super::huffman::Code;
use super::{BLOCK_MAGIC, damaged, transform, truncated};

const MAX_LENGTH: usize = 900_000;
const SYMBOLS_PER_GROUP: usize = 50;

pub struct Block {
    pub bytes: Vec<u8>,
    pub checksum: u32,
    /// How much of the input it took.
    pub bit_length: u64,
}

/// Memory that a worker keeps between blocks.
#[derive(Default)]
pub struct Scratch {
    last_column: Vec<u8>,
    transform: transform::Scratch,
}

pub fn decode(bytes: &[u8], first_bit: usize, scratch: &mut Scratch) -> io::Result<Block> {
    let mut bits = Bits::new(bytes, first_bit);
    let header = read(&mut bits, &mut scratch.last_column);
    if bits.is_past_end() {
        return Err(truncated());
    }
    let (checksum, origin) = header?;
    if origin >= scratch.last_column.len() {
        return Err(damaged("a block starts outside itself"));
    }
    let bytes = transform::invert(&scratch.last_column, origin, &mut scratch.transform);
    Ok(Block { bytes, checksum, bit_length: (bits.position - first_bit) as u64 })
}

/// Fills `column`, and returns the block's checksum and the row that holds its text.
fn read(bits: &mut Bits<'_>, column: &mut Vec<u8>) -> io::Result<(u32, usize)> {
    if bits.take(48) != BLOCK_MAGIC {
        return Err(damaged("a block's header is missing"));
    }
    let checksum = bits.take(32) as u32;
    if bits.flag() {
        return Err(damaged("a block is randomised, which bzip2 stopped writing in 1999"));
    }
    let origin = bits.take(24) as usize;

    let ranges: Vec<u8> = (0..16).filter(|_| bits.flag()).collect();
    let every_byte = ranges.iter().flat_map(|range| (0..16).map(move |byte| range * 16 + byte));
    let alphabet: Vec<u8> = every_byte.filter(|_| bits.flag()).collect();
    let (code_count, group_count) = (bits.take(3) as usize, bits.take(15));
    if alphabet.is_empty() || !(2..=6).contains(&code_count) {
        return Err(damaged("a block's tables are invalid"));
    }

    let mut recent = [0, 1, 2, 3, 4, 5];
    let mut selectors = Vec::new();
    for _ in 0..group_count {
        let rank = (0..code_count).find(|_| !bits.flag()).ok_or_else(|| damaged("a selector is out of range"))?;
        recent[..=rank].rotate_right(1);
        selectors.push(recent[0]);
    }
    let codes = (0..code_count).map(|_| Code::read(bits, alphabet.len() as u16 + 2)).collect::<io::Result<Vec<_>>>()?;
    read_symbols(bits, selectors.iter().map(|selector| &codes[*selector]), &alphabet, column)?;
    Ok((checksum, origin))
}

/// Symbols 0 and 1 are the digits of a count of repeats, the last ends the block, and each of the
/// others picks a byte by how recently it was used.
fn read_symbols<'a>(
    bits: &mut Bits<'_>,
    groups: impl Iterator<Item = &'a Code>,
    alphabet: &[u8],
    column: &mut Vec<u8>,
) -> io::Result<()> {
    let too_long = || damaged("a block is too long");
    let mut recent = [0; 256];
    recent[..alphabet.len()].copy_from_slice(alphabet);
    let (mut repeats, mut digit) = (0, 0);
    column.clear();
    for code in groups {
        for _ in 0..SYMBOLS_PER_GROUP {
            let (symbol, length) = code.decode(bits.peek()).ok_or_else(|| damaged("a code is unknown"))?;
            bits.position += length;
            if symbol < 2 {
                repeats += (symbol + 1) << digit;
                digit += 1;
                if column.len() + repeats > MAX_LENGTH {
                    return Err(too_long());
                }
                continue;
            }
            if repeats > 0 {
                column.resize(column.len() + repeats, recent[0]);
                (repeats, digit) = (0, 0);
            }
            if symbol > alphabet.len() {
                return if column.len() > MAX_LENGTH { Err(too_long()) } else { Ok(()) };
            }
            column.push(move_to_front(&mut recent, (symbol - 1) as u8));
        }
    }
    Err(damaged("a block has no end"))
}

#[inline]
fn move_to_front(recent: &mut [u8; 256], rank: u8) -> u8 {
    let rank = usize::from(rank);
    let byte = recent[rank];
    if let Some(head) = recent.first_chunk_mut::<16>().filter(|_| rank < 16) {
        // Most ranks are small, and shifting a word is much cheaper than a call to memmove.
        let (word, moved) = (u128::from_le_bytes(*head), u128::MAX >> (120 - 8 * rank));
        *head = (word & !moved | word << 8 & moved | u128::from(byte)).to_le_bytes();
    } else {
        recent.copy_within(..rank, 1);
        recent[0] = byte;
    }
    byte
}
