//! Delta tables as other writers leave them, from logs written out here.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, Decimal128Array, Int32Array, RecordBatch, StringArray, StringViewArray, StructArray,
    TimestampMicrosecondArray,
};
use arrow::datatypes::Field;
use atoll_lake::{Error, KeySet, Location, Predicate, Snapshot, TableHandle, Transaction, Version};
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use serde_json::{Value, json};

use crate::changes::check_change;
use crate::support::*;

fn field(name: &str, of: Value) -> Value {
    json!({"name": name, "type": of, "nullable": true, "metadata": {}})
}

fn metadata(fields: &[Value], configuration: Value) -> Value {
    let schema = json!({"type": "struct", "fields": fields}).to_string();
    json!({"metaData": {"id": "t", "format": {"provider": "parquet"}, "schemaString": schema, "configuration": configuration}})
}

fn protocol(features: &[&str]) -> Value {
    json!({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}})
}

fn start() -> Vec<Value> {
    vec![
        protocol(&[]),
        metadata(&[field("k", json!("long")), field("v", json!("long"))], json!({})),
    ]
}

fn remove(path: &str, data_change: bool) -> Value {
    json!({"remove": {"path": path, "dataChange": data_change}})
}

async fn put_parquet(folder: &Location, name: &str, batch: &RecordBatch) -> usize {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    let content = writer.into_inner().unwrap();
    let size = content.len();
    folder.create(name, content.into()).await.unwrap();
    size
}

async fn add(table: &Location, name: &str, batch: RecordBatch, data_change: bool) -> Value {
    json!({"add": {"path": name, "size": put_parquet(table, name, &batch).await, "dataChange": data_change}})
}

async fn put_log(table: &Location, version: i64, suffix: &str, actions: &[Value]) {
    let name = format!("{version:020}.{suffix}");
    assert!(
        table.join("_delta_log").create(&name, actions.iter().join("\n").into()).await.unwrap()
    );
}

async fn with_log(table: &Location, commits: &[Vec<Value>]) -> Snapshot {
    for (version, actions) in (0..).zip(commits) {
        put_log(table, version, "json", actions).await;
    }
    open(table).await
}

#[tokio::test]
async fn a_file_counts_twice_after_a_compaction_and_a_restore() {
    let table = in_memory();
    let (a, b) = (
        add(&table, "a", batch(&[(1, 4)]), true).await,
        add(&table, "b", batch(&[(1, 5)]), true).await,
    );
    let merged = add(&table, "ab", batch(&[(1, 4), (1, 5)]), false).await;
    let commits = [
        [start(), vec![a.clone()]].concat(),
        vec![b.clone()],
        vec![remove("a", false), remove("b", false), merged],
        vec![remove("ab", true), a.clone(), b],
        // Neither adding a live file again nor removing an unknown one changes a row.
        vec![a, remove("unknown", true)],
    ];
    let snapshot = with_log(&table, &commits).await;
    check_change(&snapshot, Version(0), &[(1, 4)], &[(1, 4), (1, 5)]).await;
    assert!(snapshot.change_since(Version(3)).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_change_feed_is_used_only_when_it_can_be_believed() {
    let old = (0..2000).map(|k| (k, 0)).collect_vec();
    let new = [&[(0, 1)], &old[1..]].concat();
    let whole = ["update_preimage", "update_postimage"];
    for (writer, kinds, rows_read) in [
        ("Apache-Spark/4.1.0 Delta-Lake/4.1.0", &whole[..], 1),
        ("delta-rs:py-1.7.0", &whole, 1),
        ("delta-rs:py-1.7.0", &whole[..1], 2000),
        ("a stranger", &whole, 2000),
    ] {
        let table = in_memory();
        let kinds_column = Arc::new(StringArray::from(kinds.to_vec()));
        let count = kinds.len();
        let feed = batch_of([
            ("k", longs(vec![0; count])),
            ("v", longs(0..count as i64)),
            ("_change_type", kinds_column),
        ]);
        let update = vec![
            json!({"commitInfo": {"operation": "UPDATE", "engineInfo": writer, "operationMetrics": {"num_updated_rows": 1}}}),
            remove("old", true),
            add(&table, "new", batch(&new), true).await,
            json!({"cdc": add(&table, "feed", feed, false).await["add"]}),
        ];
        let snapshot = with_log(
            &table,
            &[[start(), vec![add(&table, "old", batch(&old), true).await]].concat(), update],
        )
        .await;
        check_change(&snapshot, Version(0), &old, &new).await;
        assert_eq!(
            rows(&snapshot.change_since(Version(0)).await.unwrap().added).await.len(),
            rows_read,
            "{writer}"
        );

        table.remove("feed").await.unwrap();
        check_change(&open(&table).await, Version(0), &old, &new).await;
    }
}

#[tokio::test]
async fn mapped_columns_follow_renames_widen_and_start_as_null() {
    let mapped = |name: &str, stored: &str, of: Value| json!({"name": name, "type": of, "nullable": true, "metadata": {"delta.columnMapping.physicalName": stored}});
    let structure = |fields: &[Value]| json!({"type": "struct", "fields": fields});
    let ints = |value| Arc::new(Int32Array::from(vec![value])) as ArrayRef;
    let inner = StructArray::from(vec![(
        Arc::new(Field::new("c4", ints(0).data_type().clone(), false)),
        ints(3),
    )]);
    let table = in_memory();
    let file = add(
        &table,
        "a",
        batch_of([("c1", ints(1)), ("c2", ints(2)), ("c3", Arc::new(inner))]),
        true,
    )
    .await;
    let by_name = json!({"delta.columnMapping.mode": "name"});
    let old = [
        mapped("a", "c1", json!("integer")),
        mapped("b", "c2", json!("integer")),
        mapped("s", "c3", structure(&[mapped("x", "c4", json!("integer"))])),
    ];
    let new = [
        mapped("b", "c1", json!("decimal(12,2)")),
        mapped("a", "c2", json!("double")),
        mapped(
            "s",
            "c3",
            structure(&[mapped("x", "c5", json!("date")), mapped("y", "c4", json!("long"))]),
        ),
        mapped("c1", "c6", json!("string")),
    ];
    let first =
        vec![protocol(&["columnMapping", "typeWidening"]), metadata(&old, by_name.clone()), file];
    let snapshot = with_log(&table, &[first, vec![metadata(&new, by_name)]]).await;

    assert_eq!(
        read_texts(&snapshot.files(), &["a", "b", "s", "c1"]).await,
        ["2.0|1.00|{x: , y: 3}|NULL"]
    );
    let before = snapshot.at(Version(0)).await.unwrap();
    assert_eq!(snapshot.column_identity("a"), before.column_identity("b"));
    assert_ne!(snapshot.column_identity("s"), before.column_identity("s"));
    assert!(matches!(Transaction::update(&snapshot), Err(Error::Unsupported { .. })));
}

#[tokio::test]
async fn rounded_and_truncated_statistics_rule_out_nothing_that_is_there() {
    let text =
        |last: &str| Arc::new(StringViewArray::from(vec![format!("zzzz{last}")])) as ArrayRef;
    let decimal = Decimal128Array::from(vec![12_345_678_901_234_567_890_120_123_456_789])
        .with_precision_and_scale(38, 10);
    let time = TimestampMicrosecondArray::from(vec![1_717_279_200_000_999]).with_timezone("UTC");
    for (of, value, min, max) in [
        ("string", text("a"), json!("zzzz"), json!("zzzz")),
        ("string", text("😀"), json!("zzzz"), json!("zzzz\u{FFFD}")),
        (
            "decimal(38,10)",
            Arc::new(decimal.unwrap()),
            json!(1.234567890123457e21),
            json!(1.2345678901234565e21),
        ),
        (
            "timestamp",
            Arc::new(time),
            json!("2024-06-01T22:00:00.000Z"),
            json!("2024-06-01T17:00:00.000-05:00"),
        ),
        ("long", longs([5]), json!(null), json!("many")),
    ] {
        let table = in_memory();
        let mut file = add(&table, "a", batch_of([("c", value.clone())]), true).await;
        file["add"]["stats"] =
            json!({"numRecords": 1, "minValues": {"c": min}, "maxValues": {"c": max}})
                .to_string()
                .into();
        let snapshot = with_log(
            &table,
            &[vec![protocol(&[]), metadata(&[field("c", json!(of))], json!({})), file]],
        )
        .await;
        let keys =
            Arc::new(KeySet::new(std::slice::from_ref(&value), value.data_type(), false).unwrap());
        assert_eq!(
            snapshot.files().prune(&Predicate::Keys { column: "c".into(), keys }).len(),
            1,
            "{of}"
        );
    }
}

#[tokio::test]
async fn partition_values_are_read_in_the_forms_that_spark_writes() {
    for (of, text, expected) in [
        ("decimal(12,10)", "0E-10", "0.0000000000"),
        ("double", "-Infinity", "-inf"),
        ("float", "1.0E10", "10000000000.0"),
        ("timestamp", "2024-06-01 22:00:00.5", "2024-06-01T22:00:00.500Z"),
        ("timestamp_ntz", "2024-06-01 22:00:00", "2024-06-01T22:00:00"),
        ("binary", "\u{1}a", "0161"),
        ("integer", "", "NULL"),
    ] {
        let table = in_memory();
        let mut file = add(&table, "a b%", batch(&[(1, 1)]), true).await;
        file["add"]["path"] = json!("memory://store/t/a%20b%25");
        file["add"]["partitionValues"] = json!({"p": text});
        let snapshot = with_log(
            &table,
            &[vec![protocol(&[]), metadata(&[field("p", json!(of))], json!({})), file]],
        )
        .await;
        assert_eq!(read_texts(&snapshot.files(), &["p"]).await, [expected]);
    }
}

#[tokio::test]
async fn checkpoints_with_sidecars_or_several_parts_are_read_if_they_are_whole() {
    let as_parquet = |action: &Value| {
        let schema =
            arrow::json::reader::infer_json_schema_from_iterator([Ok(action)].into_iter()).unwrap();
        let reader = arrow::json::ReaderBuilder::new(Arc::new(schema))
            .build(std::io::Cursor::new(action.to_string()));
        reader.unwrap().next().unwrap().unwrap()
    };
    let table = in_memory();
    let log = table.join("_delta_log");
    let mut file = add(&table, "a", batch(&[(1, 1)]), false).await;
    file["add"]["stats_parsed"] =
        json!({"numRecords": 1, "minValues": {"k": 1}, "maxValues": {"k": 1}});
    put_parquet(&log.join("_sidecars"), "side.parquet", &as_parquet(&file)).await;
    let top = [
        start(),
        vec![
            json!({"checkpointMetadata": {"version": 5}}),
            json!({"sidecar": {"path": "side.parquet"}}),
        ],
    ];
    put_log(&table, 5, "checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json", &top.concat()).await;
    put_log(&table, 6, "json", &[add(&table, "b", batch(&[(2, 2)]), true).await]).await;
    assert_eq!(
        open(&table).await.at(Version(5)).await.unwrap().files().range("k"),
        Some((1.0, 1.0))
    );

    let mut described = start().remove(1);
    described["metaData"]["configuration"] = json!({"from": "the parts"});
    let parts = [json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}), file];
    let name = |part: usize| format!("{:020}.checkpoint.{part:010}.{:010}.parquet", 6, 4);
    for (part, action) in (1..).zip(parts.iter().chain([&described])) {
        put_parquet(&log, &name(part), &as_parquet(action)).await;
    }
    assert!(open(&table).await.properties().is_empty());
    put_parquet(&log, &name(4), &as_parquet(&add(&table, "b", batch(&[(2, 2)]), false).await))
        .await;
    let snapshot = open(&table).await;
    assert_eq!(snapshot.properties()["from"], "the parts");
    assert_eq!(rows(&snapshot.files()).await, [(1, 1), (2, 2)]);
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_by_name() {
    let refusal = async |version, actions: &[Value]| {
        let table = in_memory();
        put_log(&table, version, "json", actions).await;
        TableHandle::at(&table).open().await.unwrap_err().to_string()
    };
    assert!(
        refusal(0, &[protocol(&["catalogManaged"]), start().remove(1)])
            .await
            .contains("`catalogManaged`")
    );
    assert!(refusal(0, &[json!({"add": 1})]).await.contains("00000000000000000000.json"));
    assert!(refusal(3, &start()).await.contains("a commit before version 3 is missing"));
}
