//! Takes a terminal's colour and cursor codes out of a stream.

const ESCAPE: u8 = 0x1b;

/// Where the last piece of the stream ended, since a code may go on in the next.
#[derive(Clone, Copy, Default)]
pub enum Colours {
    #[default]
    InText,
    AfterEscape,
    InCode,
}

impl Colours {
    pub fn copy_without(&mut self, mut bytes: &[u8], plain: &mut Vec<u8>) {
        while !bytes.is_empty() {
            let (state, used) = match self {
                Self::InText => {
                    // One code often follows another, which needs no search.
                    let escape = if bytes[0] == ESCAPE { Some(0) } else { memchr::memchr(ESCAPE, bytes) };
                    plain.extend_from_slice(&bytes[..escape.unwrap_or(bytes.len())]);
                    escape.map_or((Self::InText, bytes.len()), |at| (Self::AfterEscape, at + 1))
                }
                Self::AfterEscape if bytes[0] == b'[' => (Self::InCode, 1),
                Self::AfterEscape => (Self::InText, 0),
                Self::InCode => match bytes.iter().position(|byte| !(b'0'..=b'?').contains(byte)) {
                    Some(end) => (Self::InText, end + usize::from(bytes[end].is_ascii_alphabetic())),
                    None => (Self::InCode, bytes.len()),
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
        let log = b"\x1b[0;31m\x1b[1mError\x1b[?25h: [1m \x1b\x1b[Ka\x1b[3\nb";
        for cut in 0..log.len() {
            let (mut colours, mut plain) = (Colours::default(), Vec::new());
            colours.copy_without(&log[..cut], &mut plain);
            colours.copy_without(&log[cut..], &mut plain);
            assert_eq!(plain, b"Error: [1m a\nb", "cut at {cut}");
        }
    }
}
