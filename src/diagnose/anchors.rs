//! Finds many fixed texts at once.
//!
//! An automaton waits for its last state at every byte, and slows as it outgrows the cache. Here the few bytes at every
//! second place are looked up by their hash, and no look-up depends on another. Each anchor is filed under two such
//! keys, one at an even offset and one at an odd, so exactly one of them is met wherever it stands.

use std::collections::HashMap;

type Key = [u8; 4];
const STRIDE: usize = 2;
/// How many keys a block holds.
const STEPS: usize = 16;
type Block = [u8; (STEPS - 1) * STRIDE + size_of::<Key>()];
const SLOT_BITS: u32 = 16;
const BUCKETS: usize = 1 << 12;

pub struct Anchors {
    /// For each hash, whether any key has it.
    is_filled: Box<[bool; 1 << SLOT_BITS]>,
    /// By the hash's last bits.
    buckets: Box<[Vec<Anchor>; BUCKETS]>,
}

struct Anchor {
    index: usize,
    /// Where its key stands in `text`.
    offset: usize,
    /// The ends of `text`, which rule most places out without a call.
    head: Key,
    tail: Key,
    text: Box<[u8]>,
}

impl Anchors {
    /// Each text needs five bytes, to hold both of its keys.
    pub fn new(texts: &[&[u8]]) -> Self {
        let mut uses = HashMap::<&Key, usize>::new();
        for key in texts.iter().flat_map(|text| text.array_windows()) {
            *uses.entry(key).or_default() += 1;
        }
        let mut anchors = Self { is_filled: Box::new([false; _]), buckets: Box::new([const { Vec::new() }; _]) };
        for (index, text) in texts.iter().enumerate() {
            let (&head, &tail) =
                text.first_chunk().zip(text.last_chunk()).expect("a test finds five bytes in every anchor");
            for first in 0..STRIDE {
                // What is rare among the anchors is rare in logs.
                let keys = text.array_windows().enumerate().skip(first).step_by(STRIDE);
                let (offset, key) =
                    keys.min_by_key(|(_, key)| uses[key]).expect("a test finds five bytes in every anchor");
                anchors.is_filled[slot(*key)] = true;
                anchors.buckets[slot(*key) % BUCKETS].push(Anchor {
                    index,
                    offset,
                    head,
                    tail,
                    text: Box::from(*text),
                });
            }
        }
        anchors
    }

    /// The place and index of each anchor from `from` on, overlapping ones included, ordered by place and then index.
    pub fn find(&self, text: &[u8], from: usize) -> Vec<(usize, usize)> {
        let mut hits = Vec::new();
        let mut last = [0; _];
        for start in (from..text.len()).step_by(STEPS * STRIDE) {
            let rest = &text[start..];
            let block = rest.first_chunk().unwrap_or_else(|| {
                last[..rest.len()].copy_from_slice(rest);
                &last
            });
            // A whole block is looked up before any of it is compared, since most have nothing to compare.
            let mut filled = (0..STEPS)
                .fold(0_u32, |bits, step| bits * 2 + u32::from(self.is_filled[slot_at(block, STEPS - 1 - step)]));
            while filled != 0 {
                let step = filled.trailing_zeros() as usize;
                filled &= filled - 1;
                for anchor in &self.buckets[slot_at(block, step) % BUCKETS] {
                    let at = (start + step * STRIDE).checked_sub(anchor.offset);
                    if let Some(at) =
                        at.filter(|&at| at >= from && text.get(at..).is_some_and(|rest| anchor.starts(rest)))
                    {
                        // Keys stand at different offsets, so a hit may belong before the last few.
                        let later = hits.iter().rev().take_while(|hit| **hit > (at, anchor.index)).count();
                        hits.insert(hits.len() - later, (at, anchor.index));
                    }
                }
            }
        }
        hits
    }
}

impl Anchor {
    fn starts(&self, text: &[u8]) -> bool {
        let tail = text.get(..self.text.len()).and_then(<[u8]>::last_chunk);
        (text.first_chunk(), tail) == (Some(&self.head), Some(&self.tail)) && text.starts_with(&self.text)
    }
}

fn slot_at(block: &Block, step: usize) -> usize {
    slot(std::array::from_fn(|at| block[step * STRIDE + at]))
}

fn slot(key: Key) -> usize {
    (u32::from_le_bytes(key).wrapping_mul(0x9e37_79b1) >> (32 - SLOT_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn it_finds_what_a_plain_search_finds(
            // Zero is also what the last block is padded with.
            texts in proptest::collection::vec("[a\0]{5,9}", 0..20),
            text in "[a\0]{2,300}",
            from in 0..3_usize,
        ) {
            let pairs = (from..text.len()).flat_map(|at| (0..texts.len()).map(move |index| (at, index)));
            let expected: Vec<_> = pairs.filter(|&(at, index)| text[at..].starts_with(&texts[index])).collect();
            let texts: Vec<_> = texts.iter().map(String::as_bytes).collect();
            assert_eq!(Anchors::new(&texts).find(text.as_bytes(), from), expected);
        }
    }
}
