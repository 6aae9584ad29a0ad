//! Tells the engine which columns of each source the models of a run may read, so that they can
//! share the reading of its change.
//!
//! No model is bound yet, so this goes by the words in their files. That is only a hint: a model
//! reads any column that it lacks by itself.

use std::collections::{HashMap, HashSet};

use atoll_engine::Engine;
use atoll_ir::TableName;
use itertools::Itertools;

use crate::Selection;
use crate::tables::{Table, Tables};

pub(crate) fn announce(
    selection: &Selection,
    sources: &[TableName],
    tables: &Tables,
    engine: &Engine,
) {
    let mut texts = HashMap::<TableName, Vec<Vec<&str>>>::new();
    for model in selection.models() {
        let reads = selection.project.inputs(model);
        let files = reads.views.into_iter().chain([model]).map(|definition| &*definition.file.sql);
        let files = files.collect_vec();
        for table in reads.tables {
            texts.entry(table).or_default().push(files.clone());
        }
    }
    for name in sources {
        let Some(Ok(Table { schema, snapshot: Some(snapshot), .. })) = tables.get(name) else {
            continue;
        };
        let Some(readers) = texts.get(name).filter(|readers| readers.len() > 1) else { continue };
        let files = readers.iter().flatten().unique_by(|text| text.as_ptr());
        let words = files.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let words: HashSet<_> = words.unique().map(str::to_lowercase).collect();
        let columns = schema.fields().iter().map(|field| field.name().clone());
        engine.expect_reads(
            snapshot,
            columns.filter(|name| words.contains(&name.to_lowercase())).collect(),
        );
    }
}
