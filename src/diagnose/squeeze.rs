//! Takes a line's spaces out.
//!
//! Terminals and mail programs wrap lines, even inside words. Without its spaces and line breaks, a
//! wrapped message is the same as a whole one.

/// The room that lines of this many bytes may need: a timestamp of eight gains one, and eight are written at once.
pub fn room_for(bytes: usize) -> usize {
    bytes + bytes / 8 + 8
}

/// Returns how much it used of `room`, which must be as long as `room_for` says.
pub fn squeeze(line: &[u8], room: &mut [u8]) -> usize {
    // A timestamp must not lengthen a version at the end of the line before.
    room[0] = b'\n';
    let used = usize::from(matches!(line, [b'2', b'0', _, _, b'-', _, _, b'-', ..]));
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("ssse3") {
        // SAFETY: the processor has the one feature that the function needs.
        return used + unsafe { by_eights::copy_without_spaces(line, &mut room[used..]) };
    }
    used + copy_without_spaces(line, &mut room[used..])
}

pub fn stays(byte: u8) -> bool {
    byte > b' '
}

/// Every byte is written, and only those that stay are counted, so that no branch depends on the text.
fn copy_without_spaces(bytes: &[u8], room: &mut [u8]) -> usize {
    bytes.iter().fold(0, |used, &byte| {
        room[used] = byte;
        used + usize::from(stays(byte))
    })
}

/// The same, eight bytes at a time. Byte by byte, it takes longer than the whole search.
#[cfg(target_arch = "x86_64")]
mod by_eights {
    use std::arch::x86_64::{
        _mm_adds_epu8, _mm_cvtsi64_si128, _mm_cvtsi128_si64, _mm_movemask_epi8, _mm_set1_epi8, _mm_shuffle_epi8,
    };

    /// For each subset of eight bytes, as bits: their places, and how many they are.
    static SHUFFLES: [([u8; 8], usize); 256] = {
        let (mut shuffles, mut index) = ([([0; 8], 0); 256], 0);
        while index < 256 * 8 {
            let (set, place) = (index / 8, index % 8);
            let (places, count) = &mut shuffles[set];
            places[*count] = place as u8;
            *count += set >> place & 1;
            index += 1;
        }
        shuffles
    };

    #[target_feature(enable = "ssse3")]
    pub fn copy_without_spaces(bytes: &[u8], room: &mut [u8]) -> usize {
        let Some(&last) = bytes.last_chunk() else { return super::copy_without_spaces(bytes, room) };
        let mut used = 0;
        let mut copy = |eight: u64| {
            let eight = _mm_cvtsi64_si128(eight.cast_signed());
            // This sum reaches the top bit in the bytes above a space.
            let staying = _mm_movemask_epi8(_mm_adds_epu8(eight, _mm_set1_epi8(0x7f - b' '.cast_signed())));
            let (places, count) = SHUFFLES[usize::from(staying as u8)];
            let packed = _mm_shuffle_epi8(eight, _mm_cvtsi64_si128(i64::from_le_bytes(places)));
            room[used..][..8].copy_from_slice(&_mm_cvtsi128_si64(packed).to_le_bytes());
            used += count;
        };
        let (eights, rest) = bytes.as_chunks();
        eights.iter().for_each(|eight| copy(u64::from_le_bytes(*eight)));
        // Of the last eight, those already copied give way to zeros, which go as spaces do.
        copy(u64::from_le_bytes(last).unbounded_shr(64 - 8 * rest.len() as u32));
        used
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn only_spaces_and_control_bytes_go(rest in proptest::collection::vec(0..=255_u8, 0..40)) {
            let line = [b"x", &rest[..]].concat();
            let expected: Vec<u8> = line.iter().copied().filter(|byte| *byte > b' ').collect();
            for copy in [squeeze, copy_without_spaces] {
                let mut room = vec![0; room_for(line.len())];
                let used = copy(&line, &mut room);
                assert_eq!(room[..used], expected);
            }
        }
    }
}
