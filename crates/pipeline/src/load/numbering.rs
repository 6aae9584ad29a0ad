//! Fills in identity columns as rows are written. The next number of each is committed with them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Int64Array, RecordBatch};
use atoll_statements::{Identity, same_name};

/// The next number of each column, by its name in lower case. All of a load's streams share it.
#[derive(Clone)]
pub(super) struct Numbering(Arc<Mutex<BTreeMap<String, i64>>>);

impl Numbering {
    pub(super) fn from(next: BTreeMap<String, i64>) -> Self {
        Self(Arc::new(Mutex::new(next)))
    }

    pub(super) fn next(&self) -> BTreeMap<String, i64> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn fill(
        &self,
        batch: RecordBatch,
        identities: &[(String, Identity)],
    ) -> atoll_lake::Result<RecordBatch> {
        let (schema, mut columns, rows) = batch.into_parts();
        for (name, Identity { start, step, .. }) in identities.iter().filter(|_| rows > 0) {
            let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let next = all.entry(name.to_lowercase()).or_insert(*start);
            let first = *next;
            *next = (rows as i64)
                .checked_mul(*step)
                .and_then(|all| first.checked_add(all))
                .ok_or_else(|| {
                    atoll_lake::Error::Invalid(format!(
                        "the identity column `{name}` has run out of numbers"
                    ))
                })?;
            let numbers =
                Int64Array::from_iter_values((0..rows as i64).map(|row| first + row * step));
            if let Some(at) = schema.fields().iter().position(|field| same_name(field.name(), name))
            {
                columns[at] = Arc::new(numbers);
            }
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }
}
