//! Deletion vectors in a Puffin file. Iceberg's bitmaps are Delta's, so only the wrapping differs.

use roaring::RoaringTreemap;
use serde_json::{Value as Json, json};

use crate::delta::vector;

const MAGIC: &[u8] = b"PFA1";

/// The field id that Iceberg reserves for a row's position.
const POSITION_ID: i32 = i32::MAX - 2;

pub(super) struct Puffin {
    content: Vec<u8>,
    blobs: Vec<Json>,
}

impl Puffin {
    pub(super) fn new() -> Self {
        Self { content: MAGIC.into(), blobs: Vec::new() }
    }

    /// Returns the vector's offset and length.
    pub(super) fn push(&mut self, data_file: &str, rows: &RoaringTreemap) -> (usize, usize) {
        let (offset, blob) = (self.content.len(), vector::framed(&vector::encode(rows)));
        self.content.extend(&blob);
        self.blobs.push(json!({
            "type": "deletion-vector-v1", "fields": [POSITION_ID], "snapshot-id": -1, "sequence-number": -1,
            "offset": offset, "length": blob.len(),
            "properties": { "referenced-data-file": data_file, "cardinality": rows.len().to_string() },
        }));
        (offset, blob.len())
    }

    pub(super) fn finish(self) -> Vec<u8> {
        let (footer, flags) = (json!({ "blobs": self.blobs }).to_string(), [0; 4]);
        let length = (footer.len() as u32).to_le_bytes();
        [&self.content, MAGIC, footer.as_bytes(), &length, &flags, MAGIC].concat()
    }
}
