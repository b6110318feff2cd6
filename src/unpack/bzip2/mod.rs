//! A bzip2 decoder that uses every core, in bounded memory.
//!
//! Blocks decode independently, but nothing says where they start. So workers decode from every
//! place that looks like a block's magic number, while [`Decoder`] walks the stream as a serial
//! decoder would and takes a worker's result when it arrives at the same bit. A wrong guess costs
//! time and cannot change the output.

mod bits;
mod block;
mod huffman;
mod runs;
mod transform;
mod window;

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use block::{Block, Scratch};
use runs::Runs;
use window::Window;

use crate::parallel;

const BLOCK_MAGIC: u64 = 0x3141_5926_5359;
const END_MAGIC: u64 = 0x1772_4538_5090;
/// 900,000 symbols of 20 bits each, and the tables.
const MAX_BLOCK_BYTES: usize = 2_400_000;
/// Each holds about 8 MB, and one thread cannot write out the work of more.
const MAX_WORKERS: usize = 12;

struct Job {
    bytes: Vec<u8>,
    first_bit: usize,
    reply: Sender<io::Result<Block>>,
}

pub struct Decoder<R> {
    window: Window<R>,
    /// The bit at which the next header starts.
    position: u64,
    /// `None` between streams.
    stream: Option<Stream>,
    block: Option<Runs>,
    guesses: VecDeque<(u64, Receiver<io::Result<Block>>)>,
    depth: usize,
    jobs: Sender<Job>,
}

struct Stream {
    block_limit: usize,
    checksum: u32,
}

impl<R: BufRead> Decoder<R> {
    pub fn new(input: R) -> Self {
        let workers = parallel::cores().min(MAX_WORKERS);
        let (jobs, queue) = channel::<Job>();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..workers {
            let queue = Arc::clone(&queue);
            // If no thread can start, every block is decoded in place.
            _ = std::thread::Builder::new().spawn(move || {
                let mut scratch = Scratch::default();
                while let Some(job) = queue.lock().ok().and_then(|queue| queue.recv().ok()) {
                    _ = job.reply.send(block::decode(&job.bytes, job.first_bit, &mut scratch));
                }
            });
        }
        let window = Window::new(input);
        Self { window, position: 0, stream: None, block: None, guesses: VecDeque::new(), depth: 2 * workers + 2, jobs }
    }

    /// Moves on to the next block. `None` at the end of the input.
    fn next_block(&mut self) -> io::Result<Option<Runs>> {
        loop {
            self.window.forget_before(self.position);
            let mut stream = match self.stream.take() {
                Some(stream) => stream,
                None if self.position > 0 && self.window.from(self.position, 1)?.is_empty() => return Ok(None),
                None => match self.take(32)?.to_be_bytes() {
                    [.., b'B', b'Z', b'h', level @ b'1'..=b'9'] => {
                        Stream { block_limit: usize::from(level - b'0') * 100_000, checksum: 0 }
                    }
                    _ => return Err(damaged("it has no bzip2 header")),
                },
            };
            if self.window.bits(self.position, 48)? == END_MAGIC {
                self.position += 48;
                if self.take(32)? != u64::from(stream.checksum) {
                    return Err(damaged("its checksum is wrong"));
                }
                self.position = self.position.next_multiple_of(8);
                continue;
            }
            let block = self.block_here()?;
            if block.bytes.len() > stream.block_limit {
                return Err(damaged("a block is too long"));
            }
            self.position += block.bit_length;
            stream.checksum = stream.checksum.rotate_left(1) ^ block.checksum;
            self.stream = Some(stream);
            return Ok(Some(Runs::new(block)));
        }
    }

    fn take(&mut self, count: u32) -> io::Result<u64> {
        let bits = self.window.bits(self.position, count)?;
        self.position += u64::from(count);
        Ok(bits)
    }

    fn block_here(&mut self) -> io::Result<Block> {
        while self.guesses.len() < self.depth
            && let Some((start, bytes)) = self.window.next_guess(self.depth * MAX_BLOCK_BYTES)?
        {
            let (reply, result) = channel();
            _ = self.jobs.send(Job { bytes, first_bit: (start % 8) as usize, reply });
            self.guesses.push_back((start, result));
        }
        while let Some((start, result)) = self.guesses.pop_front_if(|(start, _)| *start <= self.position) {
            if start == self.position
                && let Ok(Ok(block)) = result.recv()
            {
                return Ok(block);
            }
        }
        // The block is damaged, or a false magic number inside it cut the worker's share short.
        let bytes = self.window.from(self.position, MAX_BLOCK_BYTES)?;
        block::decode(bytes, (self.position % 8) as usize, &mut Scratch::default())
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            match self.block.as_mut().map(|block| block.read(buffer)).transpose()? {
                None | Some(0) => self.block = self.next_block()?,
                Some(count) => return Ok(count),
            }
            if self.block.is_none() {
                break;
            }
        }
        Ok(0)
    }
}

fn damaged(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("damaged bzip2 data: {why}"))
}

fn truncated() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the bzip2 data ends early")
}
