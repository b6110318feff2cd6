//! Makes a stream plain text: a terminal's codes go, and a web page's non-breaking spaces become spaces.

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;
const NON_BREAKING_SPACE: [u8; 2] = [0xc2, 0xa0];

/// Where the last piece of the stream ended, since a code may go on in the next. The codes are those of ECMA-48.
#[derive(Clone, Copy, Default)]
pub enum Plain {
    #[default]
    InText,
    /// After the first byte of a non-breaking space, or of another character.
    InCharacter,
    AfterEscape,
    /// In a colour or a cursor's move, which ends with a byte from `@` on, or in a short code, from `0` on.
    InCode {
        least_final: u8,
    },
    /// In a window's title or a link's address.
    InString,
}

impl Plain {
    pub fn copy(&mut self, mut bytes: &[u8], plain: &mut Vec<u8>) {
        let [lead, trail] = NON_BREAKING_SPACE;
        while let [first, ..] = *bytes {
            let (state, used) = match *self {
                Self::InText if first == ESCAPE => (Self::AfterEscape, 1),
                Self::InText if first == lead => (Self::InCharacter, 1),
                Self::InText => {
                    let end = memchr::memchr2(ESCAPE, lead, bytes).unwrap_or(bytes.len());
                    plain.extend_from_slice(&bytes[..end]);
                    (Self::InText, end)
                }
                Self::InCharacter => {
                    plain.push(if first == trail { b' ' } else { lead });
                    (Self::InText, usize::from(first == trail))
                }
                Self::AfterEscape if first == b'[' => (Self::InCode { least_final: b'@' }, 1),
                Self::AfterEscape if first == b']' => (Self::InString, 1),
                Self::AfterEscape => (Self::InCode { least_final: b'0' }, 0),
                Self::InCode { least_final } => match bytes.iter().position(|it| !(b' '..least_final).contains(it)) {
                    Some(end) => (Self::InText, end + usize::from(bytes[end].is_ascii_graphic())),
                    None => (*self, bytes.len()),
                },
                // One that is never closed ends with its line.
                Self::InString => match bytes.iter().position(u8::is_ascii_control) {
                    Some(end) => (Self::InText, end + usize::from(bytes[end] == BELL)),
                    None => (*self, bytes.len()),
                },
            };
            (*self, bytes) = (state, &bytes[used..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_go_and_text_stays_wherever_the_stream_is_cut() {
        for (log, expected) in [
            ("\x1b[0;31m\x1b[1mError\x1b[?25h: [1m \x1b\x1b[Ka\x1b[3\nb", "Error: [1m a\nb"),
            ("a\x1b(B\x1b[mb\x1b[2 qc\x1b[200~d\x1b7e", "abcde"),
            ("\x1b]0;title\x07a\x1b]8;;file:///x\x1b\\b\x1b]open\nc", "ab\nc"),
            ("70\u{a0}°C", "70 °C"),
        ] {
            for cut in 0..log.len() {
                let (mut state, mut plain) = (Plain::default(), Vec::new());
                state.copy(&log.as_bytes()[..cut], &mut plain);
                state.copy(&log.as_bytes()[cut..], &mut plain);
                assert_eq!(plain, expected.as_bytes(), "{log:?} cut at {cut}");
            }
        }
    }
}
