//! An index file: a few sections of bytes, mapped into memory.
//!
//! ```text
//! "ATOLLIX" | format: u8 | the length of each section: u64 | the sections | the header again
//! ```
//!
//! A file gets its name only once all of it is on the disk, and is never changed. So it is whole if
//! its length and both its ends are right. Any other file counts as missing.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use memmap2::Mmap;

const MAGIC: &[u8; 7] = b"ATOLLIX";

/// It is also in the folder's name, so that versions of Atoll leave each other's indexes alone.
pub(super) const FORMAT: u8 = 1;

const SECTIONS: usize = 4;
const HEADER_BYTES: usize = 8 + 8 * SECTIONS;

/// A file's time is that of its last use, to within this.
const TIME_OF_USE_STEP: Duration = Duration::from_secs(3600);

/// An unused section is empty.
pub(super) type Sections = [Vec<u8>; SECTIONS];

pub(crate) struct IndexFile {
    map: Mmap,
    /// Where each section starts, and then where the last ends.
    edges: [usize; SECTIONS + 1],
}

impl IndexFile {
    pub(super) fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        // SAFETY: index files are replaced by renaming and removed by unlinking, and neither
        // changes a mapping.
        #[expect(unsafe_code)]
        let map = unsafe { Mmap::map(&file) }.ok()?;
        let header = map.first_chunk::<HEADER_BYTES>()?;
        let lengths = header.strip_prefix(MAGIC)?.strip_prefix(&[FORMAT])?;
        let mut edges = [HEADER_BYTES; SECTIONS + 1];
        for (at, length) in lengths.as_chunks().0.iter().enumerate() {
            edges[at + 1] = edges[at].checked_add(u64::from_le_bytes(*length).try_into().ok()?)?;
        }
        if map.get(edges[SECTIONS]..)? != header {
            return None;
        }
        if file.metadata().ok()?.modified().ok()?.elapsed().is_ok_and(|age| age > TIME_OF_USE_STEP)
        {
            // If this fails, the index is only removed sooner.
            let _ = file.set_modified(SystemTime::now());
        }
        Some(Self { map, edges })
    }

    pub(super) fn sections(&self) -> [&[u8]; SECTIONS] {
        std::array::from_fn(|at| &self.map[self.edges[at]..self.edges[at + 1]])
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
