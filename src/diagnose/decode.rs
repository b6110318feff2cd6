//! Reads a log in pieces, whatever its encoding.

use std::io::{self, Read};

/// Small enough to stay in the cache from reading to searching.
const CHUNK_BYTES: usize = 1 << 16;

/// UTF-16 becomes UTF-8, and any other encoding stays, since the messages are ASCII.
pub fn each_chunk(mut log: impl Read, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut chunk, mut decoded, mut decoder) = (Vec::new(), String::new(), None);
    for index in 0_u64.. {
        chunk.clear();
        if log.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut chunk)? == 0 {
            break;
        }
        if index == 0 {
            decoder = match chunk[..] {
                [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => Some(encoding_rs::UTF_16LE.new_decoder()),
                [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => Some(encoding_rs::UTF_16BE.new_decoder()),
                _ => None,
            };
        }
        match &mut decoder {
            None => take(&chunk),
            Some(decoder) => {
                decoded.clear();
                decoded.reserve(2 * CHUNK_BYTES);
                _ = decoder.decode_to_string(&chunk, &mut decoded, false);
                take(decoded.as_bytes());
            }
        }
    }
    Ok(())
}
