//! Finds the known signs in a log, in one pass and in constant memory.

use std::collections::BTreeMap;
use std::io::Read;

use aho_corasick::AhoCorasick;

use super::knowledge::{Kind, Knowledge, Pattern};
use super::squeeze::{self, Window};
use crate::error::Result;
use crate::parallel;

/// No message reaches further than this from its anchor, on either side.
const REACH: usize = 400;
/// A log level belongs to the message that starts within this many bytes.
const LEVEL_REACH: usize = 120;
const VARIANTS_KEPT: usize = 32;

#[derive(Debug)]
pub struct Sighting {
    pub kind: Kind,
    pub id: &'static str,
    pub rank: usize,
    pub candidates: &'static [String],
    pub values: BTreeMap<String, String>,
    pub evidence: String,
}

struct Scanner {
    patterns: Vec<Pattern>,
    automaton: AhoCorasick,
    threads: usize,
    window: Window,
    /// Anchors that start before here have been dealt with.
    searched: usize,
    /// For each pattern, the different texts that it has matched.
    variants: Vec<Vec<Vec<u8>>>,
    sightings: Vec<Sighting>,
}

pub fn scan(log: impl Read, knowledge: &'static Knowledge) -> Result<Vec<Sighting>> {
    let (patterns, automaton) = knowledge.patterns();
    let variants = vec![Vec::new(); patterns.len()];
    let mut scanner = Scanner {
        patterns,
        automaton,
        threads: parallel::cores(),
        window: Window::default(),
        searched: 0,
        variants,
        sightings: Vec::new(),
    };
    squeeze::each_chunk(log, |chunk| scanner.take(chunk, false))?;
    scanner.take(&[], true);
    Ok(scanner.sightings)
}

impl Scanner {
    fn take(&mut self, chunk: &[u8], is_last: bool) {
        self.window.push(chunk, is_last);
        let (from, text) = (self.searched, &self.window.text);
        let until = if is_last { text.len() } else { text.len().saturating_sub(REACH).max(from) };
        let hits = self.anchors_from(from);
        for (index, &(at, pattern)) in hits.iter().enumerate().filter(|(_, (at, _))| *at < until) {
            let kind = |pattern: usize| self.patterns[pattern].sign.kind;
            let mut following = hits[index..].iter().take_while(|(later, _)| *later < at + LEVEL_REACH);
            if kind(pattern) != Kind::Level || !following.any(|(_, later)| kind(*later) == Kind::Harmless) {
                self.confirm(at, pattern);
            }
        }
        self.searched = until - self.window.forget_before(until.saturating_sub(REACH));
    }

    /// The place and pattern of each anchor. The automaton waits on memory at every byte, so threads share the text.
    fn anchors_from(&self, from: usize) -> Vec<(usize, usize)> {
        const PART_BYTES: usize = 1 << 17;
        let text = &self.window.text;
        let starts: Vec<usize> = (from..text.len()).step_by(PART_BYTES).collect();
        let search = |&start: &usize| {
            let hits = self.automaton.find_overlapping_iter(&text[start..text.len().min(start + PART_BYTES + REACH)]);
            let own = hits.filter(|hit| hit.start() < PART_BYTES);
            Ok(own.map(|hit| (start + hit.start(), hit.pattern().as_usize())).collect::<Vec<_>>())
        };
        parallel::try_map(&starts, self.threads, search).unwrap_or_default().concat()
    }

    /// Records a sighting if the whole pattern matches around its anchor, and says something new.
    fn confirm(&mut self, at: usize, index: usize) {
        let (pattern, variants, text) = (&self.patterns[index], &mut self.variants[index], &self.window.text);
        // Most of a long log repeats itself, and a comparison is much cheaper than a search.
        let repeats = |known: &Vec<u8>| text[at..].starts_with(known);
        if variants.len() == VARIANTS_KEPT || !pattern.has_lead && variants.iter().any(repeats) {
            return;
        }
        let start = if pattern.has_lead { at.saturating_sub(REACH) } else { at };
        let near = &text[start..text.len().min(at + REACH)];
        let mut matches = pattern.regex().captures_iter(near);
        let Some(found) = matches.find(|it| it.get_match().range().contains(&(at - start))) else { return };
        let whole = found.get_match();
        // A number at the end may go on in another line's version, so the byte after it is compared too.
        let ends_open = found.len() > 1 && whole.end() < near.len();
        let variant = near[whole.start()..whole.end() + usize::from(ends_open)].to_vec();
        if variants.contains(&variant) {
            return;
        }
        variants.push(variant);

        let value =
            |name: &str| Some((name.to_owned(), String::from_utf8_lossy(found.name(name)?.as_bytes()).into_owned()));
        let sign = pattern.sign;
        let flag = sign.flag.clone().map(|flag| (flag, String::new()));
        self.sightings.push(Sighting {
            kind: if sign.kind == Kind::Level { Kind::Alarm } else { sign.kind },
            id: &sign.id,
            rank: pattern.rank,
            candidates: &sign.candidates,
            values: pattern.regex().capture_names().flatten().filter_map(value).chain(flag).collect(),
            evidence: self.window.quote(start + whole.start()..start + whole.end()),
        });
    }
}
