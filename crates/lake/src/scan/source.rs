//! The bytes that the Parquet decoder reads: straight from a local file, or fetched ahead from an
//! object store.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::storage::unreadable;
use crate::{Location, Metrics, Result};

/// Enough for most page headers, which is all that is read as a stream.
const HEADER_BYTES: usize = 256;

#[derive(Clone)]
pub(super) enum Source {
    /// Reads each page when it is wanted, so that a skipped page costs nothing.
    File(Arc<Mutex<File>>, Arc<Metrics>),
    /// Pieces of the file, each with its offset, in order.
    Memory(Arc<[(u64, Bytes)]>),
}

impl Source {
    pub(super) fn whole(content: Bytes) -> Self {
        Self::Memory(Arc::new([(0, content)]))
    }

    /// A source for at least `ranges` of the file.
    pub(super) async fn open(
        location: &Location,
        mut ranges: Vec<Range<u64>>,
        metrics: &Arc<Metrics>,
    ) -> Result<Self> {
        if let Some(path) = location.local_path() {
            return Ok(Self::File(
                Arc::new(Mutex::new(File::open(path).map_err(unreadable(path))?)),
                metrics.clone(),
            ));
        }
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by_key(|range| range.start);
        let pieces = location.get_ranges(&ranges).await?;
        metrics.count_bytes(pieces.iter().map(Bytes::len).sum());
        Ok(Self::Memory(ranges.iter().map(|range| range.start).zip(pieces).collect()))
    }

    /// Up to `length` bytes from `start`.
    fn read(&self, start: u64, length: usize) -> io::Result<Bytes> {
        match self {
            Self::File(file, metrics) => {
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                // Reading to the end of a `Take` fills spare capacity, which need not be zeroed
                // first.
                let mut content = Vec::with_capacity(length);
                file.seek(SeekFrom::Start(start))?;
                metrics.count_bytes(Read::take(&*file, length as u64).read_to_end(&mut content)?);
                Ok(content.into())
            }
            Self::Memory(pieces) => {
                let before = &pieces[..pieces.partition_point(|(offset, _)| *offset <= start)];
                let (offset, piece) = before.last().ok_or(ErrorKind::UnexpectedEof)?;
                let skip = ((start - offset) as usize).min(piece.len());
                Ok(piece.slice(skip..skip.saturating_add(length).min(piece.len())))
            }
        }
    }
}

impl Length for Source {
    /// Only the search for the footer needs the length, and the footer is already known.
    fn len(&self) -> u64 {
        u64::MAX
    }
}

impl ChunkReader for Source {
    type T = BufReader<Cursor>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Cursor { source: self.clone(), offset: start }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let content = self.read(start, length)?;
        if content.len() < length {
            return Err(ParquetError::EOF(format!(
                "a page at byte {start} runs past the end of the file"
            )));
        }
        Ok(content)
    }
}

pub(super) struct Cursor {
    source: Source,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(self.offset, buffer.len())?.reader().read(buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}
