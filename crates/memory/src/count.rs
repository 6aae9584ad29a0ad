//! Counts the bytes that are allocated.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering};

/// A thread reports in steps of this size, so that threads seldom write to the same place.
const STEP: usize = 64 << 10;

static IN_USE: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static UNREPORTED: Unreported = const { Unreported(Cell::new(0)) };
}

struct Unreported(Cell<isize>);

impl Drop for Unreported {
    fn drop(&mut self) {
        IN_USE.fetch_add(self.0.get(), Ordering::Relaxed);
    }
}

pub(crate) fn in_use() -> usize {
    IN_USE.load(Ordering::Relaxed).max(0) as usize
}

#[inline]
pub(crate) fn add(bytes: isize) {
    let due = UNREPORTED.try_with(|Unreported(own)| {
        own.set(own.get() + bytes);
        if own.get().unsigned_abs() < STEP { 0 } else { own.take() }
    });
    let due = due.unwrap_or(bytes);
    if due != 0 {
        IN_USE.fetch_add(due, Ordering::Relaxed);
    }
}

/// An allocator whose blocks count towards the limit. A program makes it its global one.
pub struct Counted<A>(pub A);

// SAFETY: every call is passed on as it is, and counting neither allocates nor unwinds.
#[expect(unsafe_code)]
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counted<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { self.0.alloc(layout) }, layout.size() as isize)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { self.0.alloc_zeroed(layout) }, layout.size() as isize)
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let growth = size as isize - layout.size() as isize;
        counted(unsafe { self.0.realloc(block, layout, size) }, growth)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        add(-(layout.size() as isize));
        unsafe { self.0.dealloc(block, layout) }
    }
}

#[inline]
fn counted(block: *mut u8, bytes: isize) -> *mut u8 {
    if !block.is_null() {
        add(bytes);
    }
    block
}
