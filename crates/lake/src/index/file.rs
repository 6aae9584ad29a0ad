//! An index file: a few sections of bytes, of which a lookup reads just what it needs.
//!
//! ```text
//! "ATOLLIX" | format: u8 | the length of each section: u64 | the sections | the header again
//! ```
//!
//! A file gets its name only once all of it is on the disk, and is never changed. So it is whole if
//! its length and both its ends are right. Any other file counts as missing.
//!
//! Mapping the files into memory instead costs twice as much where a lookup takes few rows from
//! each of many, and the pages would count as the process's own.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use positioned_io::ReadAt;

const MAGIC: &[u8; 7] = b"ATOLLIX";

/// It is also in the folder's name, so that versions of Atoll leave each other's indexes alone.
pub(super) const FORMAT: u8 = 2;

const SECTIONS: usize = 4;
const HEADER_BYTES: usize = 8 + 8 * SECTIONS;

/// A file's time is that of its last use, to within this.
const TIME_OF_USE_STEP: Duration = Duration::from_secs(3600);

/// Copying this many bytes that nobody wants costs about as much as another call to read.
const WIDEST_GAP: usize = 8 << 10;

/// A buffer of this size stays in the processor's cache.
const LONGEST_READ: usize = 128 << 10;

/// An unused section is empty.
pub(super) type Sections = [Vec<u8>; SECTIONS];

pub(crate) struct IndexFile {
    file: File,
    /// Where each section starts, and then where the last ends.
    edges: [usize; SECTIONS + 1],
}

/// A stretch of an index file.
#[derive(Clone, Copy)]
pub(super) struct Section<'f> {
    file: &'f File,
    start: usize,
    len: usize,
}

impl IndexFile {
    pub(super) fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        let about = file.metadata().ok()?;
        let whole = Section { file: &file, start: 0, len: about.len().try_into().ok()? };
        let header = whole.read(0..HEADER_BYTES).ok()?;
        let lengths = header.strip_prefix(MAGIC)?.strip_prefix(&[FORMAT])?;
        let mut edges = [HEADER_BYTES; SECTIONS + 1];
        for (at, length) in lengths.as_chunks().0.iter().enumerate() {
            edges[at + 1] = edges[at].checked_add(u64::from_le_bytes(*length).try_into().ok()?)?;
        }
        let end = edges[SECTIONS]..whole.len;
        if end.len() != HEADER_BYTES || whole.read(end).ok()? != header {
            return None;
        }
        if about.modified().ok()?.elapsed().is_ok_and(|age| age > TIME_OF_USE_STEP) {
            // If this fails, the index is only removed sooner.
            let _ = file.set_modified(SystemTime::now());
        }
        Some(Self { file, edges })
    }

    pub(super) fn sections(&self) -> [Section<'_>; SECTIONS] {
        std::array::from_fn(|at| Section {
            file: &self.file,
            start: self.edges[at],
            len: self.edges[at + 1] - self.edges[at],
        })
    }

    pub(super) fn bytes_for(sections: &Sections) -> u64 {
        (2 * HEADER_BYTES + sections.iter().map(Vec::len).sum::<usize>()) as u64
    }

    pub(super) fn write(path: &Path, sections: &Sections) -> io::Result<()> {
        let mut header = [&MAGIC[..], &[FORMAT]].concat();
        header.extend(sections.iter().flat_map(|section| (section.len() as u64).to_le_bytes()));
        let unfinished = path.with_extension(format!("{}.tmp", uuid::Uuid::new_v4()));
        let write = || {
            let mut file = File::create_new(&unfinished)?;
            [&header]
                .into_iter()
                .chain(sections)
                .chain([&header])
                .try_for_each(|bytes| file.write_all(bytes))?;
            file.sync_data()?;
            std::fs::rename(&unfinished, path)
        };
        write().inspect_err(|_| _ = std::fs::remove_file(&unfinished))
    }
}

impl Section<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn read(&self, range: Range<usize>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_into(range, &mut bytes)?;
        Ok(bytes)
    }

    /// Passes `each` the number and the bytes of every range, in order. Ascending ranges that lie
    /// close together are read by one call.
    pub(super) fn gather(
        &self,
        ranges: &[Range<usize>],
        mut each: impl FnMut(usize, &[u8]),
    ) -> io::Result<()> {
        let (mut buffer, mut first) = (Vec::new(), 0);
        while let Some(Range { start, mut end }) = ranges.get(first).cloned() {
            let joins = |next: &&Range<usize>| {
                let joins = (start..end + WIDEST_GAP).contains(&next.start)
                    && next.end <= start + LONGEST_READ;
                if joins {
                    end = end.max(next.end);
                }
                joins
            };
            let count = 1 + ranges[first + 1..].iter().take_while(joins).count();
            let bytes = self.read_into(start..end, &mut buffer)?;
            for (at, range) in (first..).zip(&ranges[first..first + count]) {
                each(
                    at,
                    bytes
                        .get(range.start - start..range.end.wrapping_sub(start))
                        .ok_or_else(damaged)?,
                );
            }
            first += count;
        }
        Ok(())
    }

    fn read_into<'b>(&self, range: Range<usize>, buffer: &'b mut Vec<u8>) -> io::Result<&'b [u8]> {
        if range.end > self.len {
            return Err(damaged());
        }
        buffer.resize(buffer.len().max(range.len()), 0);
        let bytes = &mut buffer[..range.len()];
        self.file.read_exact_at((self.start + range.start) as u64, bytes)?;
        Ok(bytes)
    }
}

pub(super) fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the index is damaged")
}

/// An index file with these sections.
#[cfg(test)]
pub(super) fn holding(sections: &Sections) -> IndexFile {
    let folder = tempfile::tempdir().unwrap();
    IndexFile::write(&folder.path().join("index"), sections).unwrap();
    IndexFile::open(&folder.path().join("index")).unwrap()
}
