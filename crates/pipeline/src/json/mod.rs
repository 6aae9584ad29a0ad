//! Results as JSON, in the one form that `--json` prints and the service answers with.

mod values;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use atoll_engine::Verdict;
use atoll_ir::Dialect;
use itertools::Itertools;
use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{Explained, Finding, Lineage, Problem, Stopped};

/// The `name` and `type` of each column.
pub fn columns(schema: &Schema) -> Value {
    let described = schema.fields().iter().map(
        |field| json!({ "name": field.name(), "type": atoll_scalar::column_type_name(field, Dialect::Spark) }),
    );
    described.collect()
}

/// The values of each row, with nothing rounded.
pub fn rows(batch: &RecordBatch) -> Result<Vec<Vec<Value>>, Problem> {
    let columns = batch.columns().iter().map(|column| values::of(column));
    let mut columns: Vec<_> = columns.try_collect().map_err(Problem::new)?;
    Ok((0..batch.num_rows())
        .map(|row| columns.iter_mut().map(|column| column[row].take()).collect())
        .collect())
}

impl Stopped {
    /// The status of a model that was not looked at, and the reason.
    pub fn describe(&self) -> (&'static str, &str) {
        match self {
            Self::Failed(problem) => ("failed", &problem.message),
            Self::Skipped(reason) => ("skipped", reason),
        }
    }

    /// The entry of that model in a list of models.
    pub fn json(&self, name: &str) -> Value {
        let (status, reason) = self.describe();
        let mut entry = json!({ "name": name, "status": status, "reason": reason });
        if let Self::Failed(problem) = self {
            entry["error"] = json!(problem);
        }
        entry
    }
}

impl Serialize for Finding<Explained> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Explained { strategy, reason, after, flows, maintenance } = match &self.result {
            Ok(explained) => explained,
            Err(how) => return how.json(&self.name).serialize(serializer),
        };
        let mut entry = json!({ "name": self.name, "status": "explained", "after": after, "incremental": true, "flows": flows });
        if let (Some(entry), Value::Object(fields)) = (entry.as_object_mut(), json!(maintenance)) {
            entry.extend(fields);
        }
        (entry["strategy"], entry["reason"]) = (json!(strategy), json!(reason));
        entry.serialize(serializer)
    }
}

impl Serialize for Finding<Verdict> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let verdict = match &self.result {
            Ok(verdict) => verdict,
            Err(how) => return how.json(&self.name).serialize(serializer),
        };
        let sample = |batch| rows(batch).map_err(|problem| S::Error::custom(problem.message));
        let matches = verdict.missing_rows == 0 && verdict.unexpected_rows == 0;
        let entry = json!({
            "name": self.name,
            "status": if matches { "matches" } else { "differs" },
            "rows": verdict.rows,
            "missing_rows": verdict.missing_rows,
            "unexpected_rows": verdict.unexpected_rows,
            "columns": columns(&verdict.missing.schema()),
            "missing": sample(&verdict.missing)?,
            "unexpected": sample(&verdict.unexpected)?,
        });
        entry.serialize(serializer)
    }
}

impl Serialize for Finding<Lineage> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entry = match &self.result {
            Ok(Lineage { inputs, columns }) => {
                json!({ "name": self.name, "status": "valid", "inputs": inputs, "columns": columns })
            }
            Err(how) => how.json(&self.name),
        };
        entry.serialize(serializer)
    }
}
