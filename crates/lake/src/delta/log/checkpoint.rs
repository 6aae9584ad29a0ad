//! Checkpoints. All kinds are read: classic, multi-part, and version 2 with sidecars. Classic ones
//! are written.

use std::sync::Arc;

use arrow::array::{Array, AsArray, StructArray};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::json::ReaderBuilder;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde::Deserialize;

use super::{LAST_CHECKPOINT, LastCheckpoint, Log, checkpoint_name};
use crate::delta::actions::{Action, Add, Remove, decode_path};
use crate::delta::cells::Cell;
use crate::delta::state::{Commit, State};
use crate::delta::stats;
use crate::parquet_file::for_arrow;
use crate::scan::BATCH_ROWS;
use crate::{Error, Location, Result};

/// Parts can be large, so fewer are fetched at once than commits are.
const CONCURRENT_PARTS: usize = 8;

pub(super) async fn read(
    log: &Log,
    version: i64,
    names: &[&str],
    with_tombstones: bool,
) -> Result<Commit> {
    let mut checkpoint = Commit::empty(version);
    let parts = names.iter().map(|name| log.folder.join(name)).collect();
    read_parts(log, parts, with_tombstones, &mut checkpoint).await?;
    let folder = log.folder.join("_sidecars");
    let sidecars =
        checkpoint.sidecars.iter().map(|path| folder.resolve(&decode_path(path))).try_collect()?;
    read_parts(log, sidecars, with_tombstones, &mut checkpoint).await?;
    Ok(checkpoint)
}

async fn read_parts(
    log: &Log,
    parts: Vec<Location>,
    with_tombstones: bool,
    checkpoint: &mut Commit,
) -> Result<()> {
    let fetch = |part: Location| async move { part.get().await.map(|content| (part, content)) };
    let mut parts = stream::iter(parts).map(fetch).buffered(CONCURRENT_PARTS).boxed();
    while let Some((part, content)) = parts.try_next().await? {
        if part.to_string().ends_with(".json") {
            checkpoint.extend_from_json(&log.table, &part, &content)?;
            continue;
        }
        for batch in open(content, with_tombstones)
            .and_then(|builder| builder.build())
            .map_err(|error| Error::corrupt(&part, error))?
        {
            let rows = StructArray::from(batch.map_err(|error| Error::corrupt(&part, error))?);
            let adds = rows.column_by_name("add").and_then(|adds| adds.as_struct_opt());
            let typed_stats = adds.and_then(|adds| adds.column_by_name("stats_parsed"));
            for row in (0..rows.len())
                .filter(|&row| rows.columns().iter().any(|column| column.is_valid(row)))
            {
                let mut action = Action::deserialize(Cell(&rows, row))
                    .map_err(|error| Error::corrupt(&part, error))?;
                if let (Some(add), Some(typed)) = (&mut action.add, typed_stats) {
                    add.stats = stats::json_of_struct(typed, row);
                }
                checkpoint.push(&log.table, action)?;
            }
        }
    }
    Ok(())
}

fn open(
    content: Bytes,
    with_tombstones: bool,
) -> Result<ParquetRecordBatchReaderBuilder<Bytes>, ParquetError> {
    let footer = for_arrow(ParquetMetaDataReader::new().parse_and_finish(&content)?)?;
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(content, footer);
    let schema = builder.parquet_schema();
    let has_json_stats =
        schema.columns().iter().any(|column| column.path().parts() == ["add", "stats"]);
    let is_wanted = |path: &[String]| match (path[0].as_str(), path.get(1).map(String::as_str)) {
        ("add", Some("stats_parsed")) => !has_json_stats,
        ("add", Some("partitionValues_parsed")) | ("remove", Some("stats" | "stats_parsed")) => {
            false
        }
        ("add" | "metaData" | "protocol" | "txn" | "sidecar", _) => true,
        (other, _) => other == "remove" && with_tombstones,
    };
    let leaves = schema.columns().iter().positions(|column| is_wanted(column.path().parts()));
    let projection = ProjectionMask::leaves(schema, leaves);
    Ok(builder.with_projection(projection).with_batch_size(BATCH_ROWS))
}

pub(crate) async fn write(log: &Log, state: &State, tombstones: Vec<Remove>) -> Result<()> {
    let mut actions = vec![
        Action { protocol: state.protocol.as_deref().cloned(), ..Action::default() },
        Action { meta_data: state.metadata.as_deref().cloned(), ..Action::default() },
    ];
    actions.extend(
        state
            .transactions
            .values()
            .map(|txn| Action { txn: Some(txn.clone()), ..Action::default() }),
    );
    let columns = state
        .metadata
        .as_ref()
        .map(|metadata| crate::delta::schema::columns(&log.table, metadata))
        .transpose()?;
    let adds = state.files_in_order().into_iter().map(|file| {
        let mended = file.add.stats.as_deref().zip(columns.as_deref());
        let mended =
            mended.and_then(|(json, columns)| stats::without_zoneless_bounds(json, &columns.all));
        Add {
            data_change: false,
            stats: mended.or_else(|| file.add.stats.clone()),
            ..file.add.clone()
        }
    });
    actions.extend(adds.map(|add| Action { add: Some(add), ..Action::default() }));
    let removes = tombstones.into_iter().map(|remove| Remove { data_change: false, ..remove });
    actions.extend(removes.map(|remove| Action { remove: Some(remove), ..Action::default() }));

    let content = encode(&actions).map_err(arrow::error::ArrowError::from)?;
    log.folder.join(&checkpoint_name(state.version)).put(content.into()).await?;
    let hint = LastCheckpoint { version: state.version, size: actions.len() as u64 };
    log.folder.join(LAST_CHECKPOINT).put(serde_json::json!(hint).to_string().into()).await
}

fn encode(actions: &[Action]) -> Result<Vec<u8>, ParquetError> {
    let schema = Arc::new(schema());
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
    let mut decoder = ReaderBuilder::new(schema).build_decoder()?;
    for chunk in actions.chunks(BATCH_ROWS) {
        decoder.serialize(chunk)?;
        decoder.flush()?.map_or(Ok(()), |batch| writer.write(&batch))?;
    }
    writer.into_inner()
}

fn schema() -> Schema {
    let of = |data_type: DataType| move |name: &str| Field::new(name, data_type.clone(), true);
    let (text, int, long, flag) =
        (of(DataType::Utf8), of(DataType::Int32), of(DataType::Int64), of(DataType::Boolean));
    let list = |name: &str| Field::new_list(name, text("element"), true);
    let map = |name: &str| {
        Field::new_map(
            name,
            "key_value",
            text("key").with_nullable(false),
            text("value"),
            false,
            true,
        )
    };
    let group = |name: &str, fields: &[Field]| Field::new_struct(name, fields.to_vec(), true);
    let vector = [
        text("storageType"),
        text("pathOrInlineDv"),
        int("offset"),
        int("sizeInBytes"),
        long("cardinality"),
    ];
    let file = [
        text("path"),
        map("partitionValues"),
        long("size"),
        flag("dataChange"),
        group("deletionVector", &vector),
    ];
    let metadata = [
        text("id"),
        text("name"),
        text("description"),
        group("format", &[text("provider"), map("options")]),
        text("schemaString"),
        list("partitionColumns"),
        long("createdTime"),
        map("configuration"),
    ];
    Schema::new(vec![
        group("txn", &[text("appId"), long("version"), long("lastUpdated")]),
        group(
            "add",
            &[&file[..], &[long("modificationTime"), text("stats"), map("tags")]].concat(),
        ),
        group(
            "remove",
            &[&file[..], &[long("deletionTimestamp"), flag("extendedFileMetadata")]].concat(),
        ),
        group("metaData", &metadata),
        group(
            "protocol",
            &[
                int("minReaderVersion"),
                int("minWriterVersion"),
                list("readerFeatures"),
                list("writerFeatures"),
            ],
        ),
    ])
}
