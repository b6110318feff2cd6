//! Reads bits, the most significant first. Past the end it gives zeros, so that hot loops need not check.

pub struct Bits<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    /// At least the next 57 bits, at the top of a word.
    #[inline]
    pub fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        u64::from_be_bytes(word) << (self.position % 8)
    }

    /// Takes from 1 to 57 bits.
    pub fn take(&mut self, count: u32) -> u64 {
        let value = self.peek() >> (64 - count);
        self.position += count as usize;
        value
    }

    pub fn flag(&mut self) -> bool {
        self.take(1) == 1
    }

    pub fn is_past_end(&self) -> bool {
        self.position > self.bytes.len() * 8
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
}
