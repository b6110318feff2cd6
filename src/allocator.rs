//! The system's allocator, except that strictly aligned blocks are cut from ordinary ones.
//!
//! glibc cannot reuse the place of a freed aligned block once small records follow it. Each entry of a zip file has
//! such a block, its inflater, and over TensorFlow's entries that would waste 300 MB.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

/// What `malloc` gives unasked.
const ORDINARY_ALIGNMENT: usize = 2 * size_of::<usize>();

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

/// An ordinary block with room for `layout` at an aligned place past its first word.
fn padded(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size().checked_add(layout.align())?, ORDINARY_ALIGNMENT).ok()
}

/// # Safety
/// `outer` is null, or a block of the layout `padded(layout)`.
unsafe fn cut(outer: *mut u8, layout: Layout) -> *mut u8 {
    if outer.is_null() {
        return outer;
    }
    let gap = layout.align() - outer.addr() % layout.align();
    // SAFETY: the gap is at least the ordinary alignment, so it holds a word, and at most the padding.
    unsafe {
        let block = outer.add(gap);
        block.cast::<usize>().sub(1).write(gap);
        block
    }
}

// SAFETY: each block goes back to `System` with the address and layout that it came with. The word before a cut
// block says how far back that address is.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= ORDINARY_ALIGNMENT {
            return unsafe { System.alloc(layout) };
        }
        padded(layout).map_or(ptr::null_mut(), |outer| unsafe { cut(System.alloc(outer), layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= ORDINARY_ALIGNMENT {
            return unsafe { System.alloc_zeroed(layout) };
        }
        padded(layout).map_or(ptr::null_mut(), |outer| unsafe { cut(System.alloc_zeroed(outer), layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if layout.align() <= ORDINARY_ALIGNMENT {
            unsafe { System.dealloc(block, layout) };
        } else if let Some(outer) = padded(layout) {
            unsafe { System.dealloc(block.sub(block.cast::<usize>().sub(1).read()), outer) };
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if layout.align() <= ORDINARY_ALIGNMENT {
            return unsafe { System.realloc(block, layout, size) };
        }
        // `System` could move the outer block to an address that needs a different gap.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_and_keep_their_content_when_resized() {
        for alignment in (0..=12).map(|power| 1 << power) {
            for (size, resized) in [(1, 300), (300, 1), (47_000, 1 << 20)] {
                let layout = |size| Layout::from_size_align(size, alignment).unwrap();
                let holds = |block: *mut u8, size, byte| {
                    block.addr().is_multiple_of(alignment)
                        && unsafe { std::slice::from_raw_parts(block, size) }.iter().all(|it| *it == byte)
                };
                unsafe {
                    let block = Allocator.alloc_zeroed(layout(size));
                    assert!(holds(block, size, 0));
                    block.write_bytes(7, size);
                    let block = Allocator.realloc(block, layout(size), resized);
                    assert!(holds(block, size.min(resized), 7));
                    block.write_bytes(9, resized);
                    Allocator.dealloc(block, layout(resized));
                }
            }
        }
    }
}
