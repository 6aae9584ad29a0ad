//! Deletion vectors: bitmaps of a file's deleted rows, kept in the log itself or in a file beside
//! the data.

use roaring::RoaringTreemap;
use uuid::Uuid;

use super::actions::{DeletionVector, decode_path};
use crate::{Error, Location, Result};

const MAGIC: [u8; 4] = 1_681_511_377_u32.to_le_bytes();
const FILE_FORMAT_VERSION: u8 = 1;

/// A vector up to this size goes in the log, which saves a file and a request.
const INLINE_BYTES: usize = 512;

/// The file that holds a vector, unless it is inline.
pub(crate) fn location(table: &Location, vector: &DeletionVector) -> Result<Option<Location>> {
    let text = &vector.path_or_inline_dv;
    match vector.storage_type.as_str() {
        "i" => Ok(None),
        "p" => table.resolve(&decode_path(text)).map(Some),
        "u" => {
            let parts = text.len().checked_sub(20).and_then(|length| text.split_at_checked(length));
            let parts = parts.and_then(|(folder, id)| {
                Some((folder, Uuid::from_slice(&z85::decode(id).ok()?).ok()?))
            });
            let (folder, id) = parts.ok_or_else(|| {
                Error::corrupt(table, format!("`{text}` names no deletion vector"))
            })?;
            Ok(Some(table.resolve(folder)?.join(&file_name(id))))
        }
        other => {
            Err(Error::unsupported(table, format!("the deletion vector storage type `{other}`")))
        }
    }
}

pub(crate) fn file_name(id: Uuid) -> String {
    format!("deletion_vector_{id}.bin")
}

/// Where a vector that is not inline ends: it lies between a length and a checksum of four bytes
/// each.
pub(crate) fn end_in_file(vector: &DeletionVector) -> u64 {
    start_in_file(vector) + u64::from(vector.size_in_bytes) + 8
}

fn start_in_file(vector: &DeletionVector) -> u64 {
    vector.offset.unwrap_or(1).into()
}

pub(super) async fn read(table: &Location, vector: &DeletionVector) -> Result<RoaringTreemap> {
    let rows = match location(table, vector)? {
        Some(file) => {
            read_framed(&file, start_in_file(vector), end_in_file(vector) - start_in_file(vector))
                .await?
        }
        None => (z85::decode(&vector.path_or_inline_dv).ok().as_deref().and_then(decode))
            .ok_or_else(|| Error::corrupt(table, "a deletion vector in the log is damaged"))?,
    };
    if rows.len() != vector.cardinality {
        return Err(Error::corrupt(
            table,
            "a deletion vector does not hold as many rows as the log says",
        ));
    }
    Ok(rows)
}

/// Reads a bitmap that lies between its length and its checksum, as in Delta's files and in
/// Iceberg's.
pub(crate) async fn read_framed(
    file: &Location,
    offset: u64,
    length: u64,
) -> Result<RoaringTreemap> {
    let framed = file
        .get_ranges(std::slice::from_ref(&(offset..offset.saturating_add(length))))
        .await?
        .remove(0);
    let parts = framed.get(4..).and_then(<[u8]>::split_last_chunk);
    let intact = parts
        .filter(|(bitmap, checksum)| crc32fast::hash(bitmap) == u32::from_be_bytes(**checksum));
    intact
        .and_then(|(bitmap, _)| decode(bitmap))
        .ok_or_else(|| Error::corrupt(file, "a deletion vector is damaged"))
}

pub(crate) fn encode(rows: &RoaringTreemap) -> Vec<u8> {
    let mut bitmap = MAGIC.to_vec();
    rows.serialize_into(&mut bitmap).expect("writing to memory cannot fail");
    bitmap
}

/// As [`read_framed`] reads it.
pub(crate) fn framed(bitmap: &[u8]) -> Vec<u8> {
    [&(bitmap.len() as u32).to_be_bytes(), bitmap, &crc32fast::hash(bitmap).to_be_bytes()].concat()
}

fn decode(bitmap: &[u8]) -> Option<RoaringTreemap> {
    RoaringTreemap::deserialize_from(bitmap.strip_prefix(&MAGIC)?).ok()
}

/// Gathers the vectors that are too large for the log into one file.
pub(crate) struct VectorFile {
    pub id: Uuid,
    pub content: Vec<u8>,
}

impl VectorFile {
    pub(crate) fn new(id: Uuid) -> Self {
        Self { id, content: Vec::new() }
    }

    pub(crate) fn push(&mut self, rows: &RoaringTreemap) -> DeletionVector {
        let mut bitmap = encode(rows);
        let size_in_bytes = bitmap.len() as u32;
        let (storage_type, path_or_inline_dv, offset) = if bitmap.len() <= INLINE_BYTES {
            bitmap.resize(bitmap.len().next_multiple_of(4), 0);
            ("i", z85::encode(&bitmap), None)
        } else {
            if self.content.is_empty() {
                self.content.push(FILE_FORMAT_VERSION);
            }
            let offset = self.content.len() as u32;
            self.content.extend(framed(&bitmap));
            ("u", z85::encode(self.id.as_bytes()), Some(offset))
        };
        DeletionVector {
            storage_type: storage_type.into(),
            path_or_inline_dv,
            offset,
            size_in_bytes,
            cardinality: rows.len(),
        }
    }
}
