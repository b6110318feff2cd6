//! Cuts a log into overlapping pages, each of which can be searched and quoted by itself.

use std::io::{self, Read};
use std::ops::Range;

use super::plain::Plain;
use super::prefix::Prefixes;
use super::quote::quote;
use super::{decode, squeeze};

/// No message reaches further than this from its anchor, on either side.
pub const REACH: usize = 400;
/// A longer line is cut, which bounds the memory and loses no text.
const MAX_LINE_BYTES: usize = 1 << 14;

#[derive(Default)]
pub struct Page {
    /// In lower case, with no spaces, and with a line break only before a timestamp.
    pub text: Vec<u8>,
    /// The part of `text` that no other page answers for. The rest is there to be read around it.
    pub own: Range<usize>,
    /// How much text came before this page's.
    pub origin: usize,
    /// As it was written, but plain.
    raw: Vec<u8>,
    /// Blank ones are left out, so that a run of them takes no memory.
    lines: Vec<Line>,
}

struct Line {
    number: u64,
    raw: Range<usize>,
    /// In `text`.
    start: usize,
}

pub fn each_page(log: impl Read, mut take: impl FnMut(&Page)) -> io::Result<()> {
    let (mut pager, mut plain) = (Pager::default(), Plain::default());
    decode::each_chunk(log, |chunk| {
        plain.copy(chunk, &mut pager.page.raw);
        pager.squeeze_lines(false);
        take(&pager.page);
        pager.turn();
    })?;
    pager.squeeze_lines(true);
    take(&pager.page);
    Ok(())
}

#[derive(Default)]
struct Pager {
    page: Page,
    /// How much of the page's `raw` is in its `text`.
    squeezed: usize,
    line_breaks: u64,
    /// The last line was too long, and the next piece goes on with it.
    was_cut: bool,
    prefixes: Prefixes,
}

impl Pager {
    /// An unfinished line waits for the next page, unless this is the last.
    fn squeeze_lines(&mut self, is_last: bool) {
        let Page { text, own, raw, lines, .. } = &mut self.page;
        let (start, mut end) = (text.len(), text.len());
        text.resize(start + squeeze::room_for(raw.len() - self.squeezed), 0);
        while let Some(line) = first_line(&raw[self.squeezed..], is_last) {
            let content = if self.was_cut { line } else { self.prefixes.strip(line, &text[..end]) };
            let used = squeeze::squeeze(content, &mut text[end..]);
            if used > 0 {
                let raw = self.squeezed..self.squeezed + line.len();
                lines.push(Line { number: self.line_breaks + 1, raw, start: end });
            }
            end += used;
            self.squeezed += line.len();
            self.line_breaks += u64::from(line.ends_with(b"\n"));
            self.was_cut = !matches!(line, [.., b'\n' | b'\r']);
        }
        text.truncate(end);
        text[start..].make_ascii_lowercase();
        own.end = if is_last { end } else { end.saturating_sub(REACH).max(own.start) };
    }

    /// Starts the next page with the last lines of this one.
    fn turn(&mut self) {
        let page = &mut self.page;
        page.lines.drain(..page.line_at(page.own.end.saturating_sub(REACH)));
        let moved = page.lines.first().map_or(0, |line| line.start);
        page.text.drain(..moved);
        page.own = page.own.end - moved..page.own.end - moved;
        page.origin += moved;
        let mut kept = 0;
        for line in &mut page.lines {
            page.raw.copy_within(line.raw.clone(), kept);
            (line.raw, line.start) = (kept..kept + line.raw.len(), line.start - moved);
            kept = line.raw.end;
        }
        page.raw.drain(kept..self.squeezed);
        self.squeezed = kept;
    }
}

fn first_line(bytes: &[u8], is_last: bool) -> Option<&[u8]> {
    let bytes = &bytes[..bytes.len().min(MAX_LINE_BYTES)];
    // A progress bar redraws itself after a lone carriage return, and must not be quoted with the next message.
    match memchr::memchr2(b'\n', b'\r', bytes) {
        Some(end) if bytes[end..].starts_with(b"\r\n") => Some(&bytes[..end + 2]),
        Some(end) => Some(&bytes[..=end]),
        None if bytes.len() == MAX_LINE_BYTES => {
            // Half a character would make the line look like another encoding than UTF-8.
            let starts_character = |at: &usize| !(0x80..0xc0).contains(&bytes[*at]);
            Some(&bytes[..(MAX_LINE_BYTES - 4..MAX_LINE_BYTES).rfind(starts_character).unwrap_or(MAX_LINE_BYTES)])
        }
        None => (is_last && !bytes.is_empty()).then_some(bytes),
    }
}

impl Page {
    fn line_at(&self, position: usize) -> usize {
        self.lines.partition_point(|line| line.start <= position).saturating_sub(1)
    }

    /// The lines that hold a range of the text, after the number of the first.
    pub fn quote(&self, range: Range<usize>) -> String {
        let first = self.line_at(range.start);
        let lines = &self.lines[first..=self.line_at(range.end - 1)];
        let raw: Vec<&[u8]> = lines.iter().map(|line| &self.raw[line.raw.clone()]).collect();
        // Counted from the end of its line, where no prefix was lost.
        let to_end = self.lines.get(first + 1).map_or(self.text.len(), |next| next.start) - range.start;
        let start = (0..raw[0].len()).rev().filter(|&at| squeeze::stays(raw[0][at])).nth(to_end - 1);
        format!("line {}: {}", lines[0].number, quote(&raw.concat(), start.unwrap_or(0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_stay_small_and_their_own_parts_make_up_the_log() {
        for (filler, kept) in
            [("\n", ""), (" ", ""), ("3: \r\n", ""), ("\x1b[0m", ""), ("A b", "ab"), ("2020-01-\n", "\n2020-01-")]
        {
            let (count, mut text) = ((1 << 20) / filler.len(), Vec::new());
            let log = "Start\n".repeat(REACH) + &filler.repeat(count) + "End";
            each_page(log.as_bytes(), |page| {
                assert!(page.raw.len() < 1 << 18 && page.lines.len() <= page.text.len(), "{filler:?}");
                assert_eq!(page.origin + page.own.start, text.len());
                text.extend_from_slice(&page.text[page.own.clone()]);
            })
            .unwrap();
            assert!(text == ("start".repeat(REACH) + &kept.repeat(count) + "end").as_bytes(), "{filler:?}");
        }
    }
}
