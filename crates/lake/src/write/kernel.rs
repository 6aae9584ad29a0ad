//! Commits and checkpoints of tables whose features the Delta kernel keeps: in-commit timestamps,
//! row tracking, domain metadata, clustering and catalog-managed commits.
//!
//! The kernel only drafts a commit. Atoll has written its files, and makes it the table's next
//! version as it does any other.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::json::ReaderBuilder;
use bytes::Bytes;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::committer::{CommitMetadata, CommitResponse, Committer, PublishMetadata};
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::arrow_utils::to_json_bytes;
use delta_kernel::{
    DeltaResult, DeltaResultIterator, Engine, FilteredEngineData, LogPath, SnapshotRef,
};
use delta_kernel_engine::DefaultEngineBuilder;
use delta_kernel_engine::executor::tokio::TokioMultiThreadExecutor;
use serde_json::{Value as Json, json};

use super::Transaction;
use crate::delta::DeltaSnapshot;
use crate::delta::actions::{Add, DeletionVector};
use crate::delta::log::STAGED_FOLDER;
use crate::{Error, Result};

/// What a transaction does, with files known by their paths in the log.
#[derive(Default)]
struct Edit {
    operation: String,
    added: Vec<Add>,
    removed: HashSet<String>,
    vectors: HashMap<String, DeletionVector>,
}

impl Transaction {
    pub(super) async fn drafted_by_kernel(
        &self,
        base: &DeltaSnapshot,
        operation: &str,
    ) -> Result<Bytes> {
        let mut edit =
            Edit { operation: operation.into(), added: self.added.clone(), ..Edit::default() };
        for (old, replacement) in self.removed_files().zip(self.replaced.values()) {
            match &replacement.files[..] {
                [Add { deletion_vector: Some(vector), .. }] => {
                    edit.vectors.insert(old.add.path.clone(), vector.clone());
                }
                rewritten => {
                    edit.removed.insert(old.add.path.clone());
                    edit.added.extend_from_slice(rewritten);
                }
            }
        }
        let is_managed = base.segment.ratified.is_some();
        in_kernel(base, move |table, engine| draft(table, engine, edit, is_managed)).await
    }
}

pub(super) async fn checkpoint(table: &DeltaSnapshot) -> Result<()> {
    in_kernel(table, |table, engine| table.checkpoint(engine, None).map(drop)).await
}

/// Opens the same version there. The kernel blocks, so it gets threads of its own.
async fn in_kernel<T: Send + 'static>(
    table: &DeltaSnapshot,
    work: impl FnOnce(SnapshotRef, &dyn Engine) -> DeltaResult<T> + Send + 'static,
) -> Result<T> {
    let (location, version) = (&table.description.location, table.state.version as u64);
    let ((store, url), log) = (location.in_store()?, table.log());
    let mut tail = Vec::new();
    for name in log.ratified.iter().flat_map(|ratified| ratified.staged.values()) {
        let size = log.folder.join(STAGED_FOLDER).join(name).get().await?.len();
        tail.push(LogPath::staged_commit(url.clone(), name, 0, size as u64));
    }
    let run = move || {
        let executor = TokioMultiThreadExecutor::new_owned_runtime(Some(2), None)?;
        let engine =
            DefaultEngineBuilder::new(store).with_task_executor(Arc::new(executor)).build();
        let builder = delta_kernel::Snapshot::builder_for(url);
        let builder = match log.ratified {
            Some(_) => builder
                .with_log_tail(tail.into_iter().collect::<DeltaResult<_>>()?)
                .with_max_catalog_version(version),
            None => builder.at_version(version),
        };
        work(builder.build(&engine)?, &engine)
    };
    let done =
        tokio::task::spawn_blocking(run).await.map_err(|error| Error::External(error.into()))?;
    done.map_err(|error| {
        let reason = crate::storage::without_secrets(&error.to_string());
        Error::Storage { action: "write", path: location.to_string(), reason }
    })
}

fn draft(
    table: SnapshotRef,
    engine: &dyn Engine,
    edit: Edit,
    is_managed: bool,
) -> DeltaResult<Bytes> {
    let content = Arc::new(OnceLock::new());
    let mut transaction = (table.clone())
        .transaction(Box::new(Drafter { content: content.clone(), is_managed }), engine)?
        .with_operation(edit.operation)
        .with_engine_info(concat!("Atoll/", env!("CARGO_PKG_VERSION")));
    if !edit.added.is_empty() {
        let stats: Schema = transaction.stats_schema()?.as_ref().try_into_arrow()?;
        let all: Schema = transaction.add_files_schema().as_ref().try_into_arrow()?;
        transaction.add_files(Box::new(ArrowEngineData::new(rows_of(&edit.added, &all, stats)?)));
    }
    let scan = table.scan_builder().build()?;
    let live = || {
        Ok::<_, delta_kernel::Error>(scan.scan_metadata(engine)?.map(|part| Ok(part?.scan_files)))
    };
    if !edit.removed.is_empty() {
        for files in live()? {
            transaction.remove_files(only(files?, &edit.removed)?);
        }
    }
    if !edit.vectors.is_empty() {
        let described = edit.vectors.into_iter().map(|(path, vector)| {
            let descriptor = DeletionVectorDescriptor {
                storage_type: vector.storage_type.parse()?,
                path_or_inline_dv: vector.path_or_inline_dv,
                offset: vector.offset.map(|offset| offset as i32),
                size_in_bytes: vector.size_in_bytes as i32,
                cardinality: vector.cardinality as i64,
            };
            Ok((path, descriptor))
        });
        transaction.update_deletion_vectors(described.collect::<DeltaResult<_>>()?, live()?)?;
    }
    let _never_made = transaction.commit(engine)?;
    content.get().cloned().ok_or_else(|| delta_kernel::Error::generic("no commit was drafted"))
}

/// The files in the kernel's form, where statistics are a struct.
fn rows_of(files: &[Add], schema: &Schema, stats: Schema) -> DeltaResult<RecordBatch> {
    let others = schema.fields().iter().filter(|field| field.name() != "stats").cloned();
    let stats = Field::new("stats", DataType::Struct(stats.fields), true);
    let schema = Arc::new(Schema::new(others.chain([stats.into()]).collect::<Vec<_>>()));
    let row = |file: &Add| {
        let mut row = json!(file);
        // As text, so that a decimal keeps all its digits.
        row.as_object_mut().map(|fields| fields.remove("stats"));
        let (others, stats) = (Json::to_string(&row), file.stats.as_deref().unwrap_or("null"));
        format!("{{\"stats\":{stats},{}\n", &others[1..])
    };
    let lines: String = files.iter().map(row).collect();
    let mut reader =
        ReaderBuilder::new(schema.clone()).with_batch_size(files.len()).build(lines.as_bytes())?;
    Ok(reader.next().transpose()?.unwrap_or_else(|| RecordBatch::new_empty(schema)))
}

fn only(files: FilteredEngineData, paths: &HashSet<String>) -> DeltaResult<FilteredEngineData> {
    let live = ArrowEngineData::try_from_engine_data(files.apply_selection_vector()?)?;
    let column =
        live.record_batch().column_by_name("path").and_then(|paths| paths.as_string_opt::<i32>());
    let column = column.ok_or_else(|| delta_kernel::Error::missing_column("path"))?;
    let chosen = column.iter().map(|path| path.is_some_and(|path| paths.contains(path))).collect();
    FilteredEngineData::try_new(live, chosen)
}

/// Keeps the commit's text, and tells the kernel that it was not made.
struct Drafter {
    content: Arc<OnceLock<Bytes>>,
    is_managed: bool,
}

impl Committer for Drafter {
    fn commit(
        &self,
        _: &dyn Engine,
        actions: DeltaResultIterator<'_, FilteredEngineData>,
        commit: CommitMetadata,
    ) -> DeltaResult<CommitResponse> {
        let content = to_json_bytes(actions)?;
        self.content.get_or_init(|| content.into());
        Ok(CommitResponse::Conflict { version: commit.version() })
    }

    fn is_catalog_committer(&self) -> bool {
        self.is_managed
    }

    fn publish(&self, _: &dyn Engine, _: PublishMetadata) -> DeltaResult<()> {
        Ok(())
    }
}
