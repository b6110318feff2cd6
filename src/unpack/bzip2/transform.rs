//! Inverts the Burrows-Wheeler transform.
//!
//! The text is one chain of jumps through a table too large for the fast caches, so following it
//! from the start waits for memory at every byte. We cut the chain at evenly spaced rows, follow
//! several pieces at once so that their waits overlap, and join the pieces afterwards.

use std::ops::Range;

const LANES: usize = 8;
const ROWS_PER_PIECE: usize = 2048;

#[derive(Default)]
pub struct Scratch {
    /// For each row, `next row << 8 | byte`.
    jumps: Vec<u32>,
    lanes: [Vec<u8>; LANES],
}

#[derive(Clone, Default)]
struct Piece {
    lane: usize,
    bytes: Range<usize>,
    next: usize,
}

pub fn invert(column: &[u8], origin: usize, scratch: &mut Scratch) -> Vec<u8> {
    fill_jumps(column, &mut scratch.jumps);
    let pieces = follow(scratch, origin % ROWS_PER_PIECE);
    // The chain of a periodic text is a short loop, which this goes round again.
    let mut text = Vec::with_capacity(column.len());
    let mut piece = &pieces[origin / ROWS_PER_PIECE];
    while text.len() < column.len() {
        let bytes = &scratch.lanes[piece.lane][piece.bytes.clone()];
        text.extend_from_slice(&bytes[..bytes.len().min(column.len() - text.len())]);
        piece = &pieces[piece.next];
    }
    text
}

fn fill_jumps(column: &[u8], jumps: &mut Vec<u32>) {
    // With one counter for each byte, a run of equal bytes would wait on it. Quarters go in step instead.
    let quarter = column.len() / 4;
    let in_step = |step: usize| [step, step + quarter, step + 2 * quarter, step + 3 * quarter];
    let leftover = 4 * quarter..column.len();

    let mut slots = [[0_u32; 256]; 4];
    for step in 0..quarter {
        for (counts, row) in slots.iter_mut().zip(in_step(step)) {
            counts[usize::from(column[row])] += 1;
        }
    }
    for row in leftover.clone() {
        slots[3][usize::from(column[row])] += 1;
    }
    let mut total = 0;
    for byte in 0..256 {
        for counts in &mut slots {
            total += std::mem::replace(&mut counts[byte], total);
        }
    }

    jumps.resize(column.len(), 0);
    let mut place = |slots: &mut [u32; 256], row: usize| {
        let slot = &mut slots[usize::from(column[row])];
        jumps[*slot as usize] = (row as u32) << 8 | u32::from(column[row]);
        *slot += 1;
    };
    for step in 0..quarter {
        for (slots, row) in slots.iter_mut().zip(in_step(step)) {
            place(slots, row);
        }
    }
    for row in leftover {
        place(&mut slots[3], row);
    }
}

/// Follows the chain from each row that lies `offset` past a multiple of `ROWS_PER_PIECE` to the next such row.
fn follow(scratch: &mut Scratch, offset: usize) -> Vec<Piece> {
    let Scratch { jumps, lanes } = scratch;
    let mut starts = (offset..jumps.len()).step_by(ROWS_PER_PIECE);
    let mut pieces = vec![Piece::default(); starts.len()];
    lanes.iter_mut().for_each(Vec::clear);
    // For each lane, the row that it is at, and where its piece began: which row, and how far into the lane.
    let mut rows: [Option<usize>; LANES] = std::array::from_fn(|_| starts.next());
    let mut began = rows.map(|row| (row.unwrap_or(0), 0));
    let mut left = pieces.len();
    while left > 0 {
        for lane in 0..LANES {
            let Some(row) = rows[lane] else { continue };
            let jump = jumps[row];
            lanes[lane].push(jump as u8);
            let next = (jump >> 8) as usize;
            rows[lane] = Some(next);
            if next % ROWS_PER_PIECE == offset {
                let ((first_row, first_byte), end) = (began[lane], lanes[lane].len());
                pieces[first_row / ROWS_PER_PIECE] =
                    Piece { lane, bytes: first_byte..end, next: next / ROWS_PER_PIECE };
                left -= 1;
                rows[lane] = starts.next();
                began[lane] = (rows[lane].unwrap_or(0), end);
            }
        }
    }
    pieces
}
