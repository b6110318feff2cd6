//! The parallel decoder against the reference one.

use std::io::{BufReader, Read};

use cudaenv::unpack::bzip2::Decoder;
use proptest::prelude::*;

use crate::support::{noise, pack, seeded};

fn all(mut decoder: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    decoder.read_to_end(&mut bytes).ok().map(|_| bytes)
}

fn ours(packed: &[u8], chunk: usize) -> Option<Vec<u8>> {
    all(Decoder::new(BufReader::with_capacity(chunk, packed)))
}

fn serial(packed: &[u8]) -> Option<Vec<u8>> {
    all(bzip2::read::MultiBzDecoder::new(packed))
}

/// Noise, runs and short repeating patterns, which each take their own path through a decoder.
fn texts(longest_part: usize) -> impl Strategy<Value = Vec<u8>> {
    let part = (0..4, any::<u64>(), 0..longest_part).prop_map(|(kind, seed, length)| match kind {
        0 => noise(seed, length),
        1 => vec![seed as u8; length],
        2 => noise(seed, length).iter().map(|byte| byte % 2).collect(),
        _ => noise(seed, 1 + seed as usize % 9).into_iter().cycle().take(length).collect(),
    });
    prop::collection::vec(part, 0..5).prop_map(|parts| parts.concat())
}

#[test]
fn it_decodes_what_the_reference_encodes() {
    for (cases, longest_part) in [(300, 12), (100, 600), (12, 150_000)] {
        let check = |(text, chunk): (Vec<u8>, usize)| {
            prop_assert!(ours(&pack::bzip2(&text, 1), chunk) == Some(text));
            Ok(())
        };
        seeded(cases).run(&(texts(longest_part), 1..5000_usize), check).unwrap();
    }
}

#[test]
fn it_decodes_full_blocks_and_joined_streams() {
    let (first, second) = (noise(1, 1_000_000), b"ab".repeat(20_000));
    let packed = [pack::bzip2(&first, 9), pack::bzip2(&[], 9), pack::bzip2(&second, 3)].concat();
    assert!(ours(&packed, 1 << 16) == Some([first, second].concat()));
}

#[test]
fn every_truncation_is_an_error() {
    let small = pack::bzip2(&noise(1, 300), 1);
    assert!((0..small.len()).all(|length| ours(&small[..length], 64).is_none()));
    let large = pack::bzip2(&noise(2, 250_000), 1);
    let lengths = (0..large.len()).step_by(20_011).chain(large.len() - 11..large.len());
    assert!(lengths.into_iter().all(|length| ours(&large[..length], 4096).is_none()));
}

#[test]
fn damage_gives_the_same_answer_as_the_reference() {
    for (cases, longest_part) in [(1500, 200), (8, 120_000)] {
        let check = |(text, place): (Vec<u8>, prop::sample::Index)| {
            let mut packed = pack::bzip2(&text, 1);
            let bit = place.index(packed.len() * 8);
            packed[bit / 8] ^= 0x80 >> (bit % 8);
            let result = ours(&packed, 4096);
            // We refuse two things that the reference lets pass: randomised blocks and overfull codes.
            prop_assert!(result.is_none() || result == serial(&packed) && result == Some(text));
            Ok(())
        };
        seeded(cases).run(&(texts(longest_part), any::<prop::sample::Index>()), check).unwrap();
    }
}

#[test]
fn a_false_magic_number_inside_a_block_changes_nothing() {
    // A block's header maps which bytes it uses, sixteen to a word, and these make the map spell the magic.
    let words = [0x3141_u16, 0x5926, 0x5359];
    let alphabet: Vec<u8> = (0..48).filter(|byte| words[usize::from(byte / 16)] << (byte % 16) & 0x8000 != 0).collect();
    let mut text: Vec<u8> =
        noise(1, 400_000).iter().map(|byte| alphabet[usize::from(*byte) % alphabet.len()]).collect();
    // A run's count would join the alphabet.
    text.dedup();
    let packed = pack::bzip2(&text, 1);
    let bits: String = packed[..64].iter().map(|byte| format!("{byte:08b}")).collect();
    assert_eq!(bits.matches(&format!("{:048b}", 0x3141_5926_5359_u64)).count(), 2);
    assert!(ours(&packed, 4096) == Some(text));
}
