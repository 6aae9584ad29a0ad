//! Every type survives writing, and its statistics never rule out a value that is there.

use std::ops::Bound;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Field, Schema};
use atoll_lake::{KeySet, Layout, Predicate, Scan, Snapshot, TableHandle};

use crate::support::*;

fn flat_columns() -> Vec<ArrayRef> {
    let long = |last: char| format!("{}{last}", "\u{10FFFF}z".repeat(100));
    let decimals = |values: [i128; 3], precision, scale| {
        Arc::new(
            Decimal128Array::from(values.to_vec())
                .with_precision_and_scale(precision, scale)
                .unwrap(),
        ) as ArrayRef
    };
    let micros = vec![-1_000_001, 1_717_279_200_000_999, 253_402_300_799_999_999];
    vec![
        Arc::new(BooleanArray::from(vec![true, false, true])),
        Arc::new(Int8Array::from(vec![i8::MIN, 0, i8::MAX])),
        Arc::new(Int16Array::from(vec![i16::MIN, 0, i16::MAX])),
        Arc::new(Int32Array::from(vec![i32::MIN, i32::MAX, 0])),
        Arc::new(Int64Array::from(vec![i64::MIN, i64::MAX, (1 << 53) + 1])),
        Arc::new(Float32Array::from(vec![1.1, f32::NAN, f32::INFINITY])),
        Arc::new(Float64Array::from(vec![-0.0, 1e300, f64::NEG_INFINITY])),
        decimals([-5, 0, 9], 1, 0),
        decimals([-1201, 1, 999_999_999_999_999_999], 18, 2),
        decimals([-(10i128.pow(38) - 1), 12_345_678_901_234_567_890_120_123_456_789, 1], 38, 10),
        Arc::new(StringViewArray::from(vec!["a b%/=\"".to_owned(), long('a'), long('\u{FFFD}')])),
        Arc::new(Date32Array::from(vec![-719_162, 0, 2_932_896])),
        Arc::new(TimestampMicrosecondArray::from(micros.clone()).with_timezone("UTC")),
        Arc::new(TimestampMicrosecondArray::from(micros)),
    ]
}

/// A table with one file for each value and one for NULL, and then one with them all.
async fn table_of(values: &ArrayRef, layout: Layout) -> (Snapshot, Vec<RecordBatch>) {
    let null = new_null_array(values.data_type(), 1);
    let all = arrow::compute::concat(&[values, &null]).unwrap();
    let whole = batch_of([("odd name(1)", all.clone()), ("n", longs(0..all.len() as i64))]);
    let batches: Vec<_> =
        (0..all.len()).map(|row| whole.slice(row, 1)).chain([whole.clone()]).collect();
    let location = in_memory();
    let mut transaction =
        TableHandle::at(&location).replace(None, definition(&whole, layout, &[])).unwrap();
    transaction.write(batches.iter().cloned().flat_map(streams).collect()).await.unwrap();
    commit(transaction).await.unwrap();
    (open(&location).await, batches)
}

async fn check(values: &ArrayRef, layout: Layout) {
    let (table, written) = table_of(values, layout).await;
    let (column, columns) = ("odd name(1)".to_owned(), names(&["odd name(1)", "n"]));
    let batches =
        read(&table.files(), Scan { columns: columns.clone(), ..Scan::default() }).await.unwrap();
    assert_eq!(batches[0].schema(), written[0].schema());
    assert_eq!(texts(&batches), texts(&written));

    for row in &written[..written.len() - 1] {
        let value = row.column(0).clone();
        let keys =
            Arc::new(KeySet::new(std::slice::from_ref(&value), value.data_type(), true).unwrap());
        let mut tests = vec![Predicate::Keys { column: column.clone(), keys }];
        tests.push(match value.logical_null_count() {
            0 => Predicate::Range {
                column: column.clone(),
                low: Bound::Included(value.clone()),
                high: Bound::Included(value),
            },
            _ => Predicate::IsNull(column.clone()),
        });
        let scan =
            Scan { columns: columns.clone(), predicate: Predicate::And(tests), ..Scan::default() };
        let (found, wanted) =
            (texts(&read(&table.files(), scan).await.unwrap()), texts(std::slice::from_ref(row)));
        assert_eq!(
            found.iter().filter(|text| **text == wanted[0]).count(),
            2,
            "{wanted:?} of {}",
            values.data_type()
        );
    }
}

#[tokio::test]
async fn flat_types_as_data_and_as_partitions() {
    for values in flat_columns() {
        check(&values, Layout { cluster_by: names(&["odd name(1)"]), ..Layout::default() }).await;
        check(&values, Layout { partition_by: names(&["odd name(1)"]), ..Layout::default() }).await;
    }
}

#[tokio::test]
async fn nested_and_rare_types() {
    let text = |name| Field::new(name, DataType::Utf8View, true);
    let nested = Schema::new(vec![
        Field::new_list("list", Field::new_struct("element", vec![text("a b")], true), true),
        Field::new_map(
            "map",
            "key_value",
            text("key").with_nullable(false),
            text("value"),
            false,
            true,
        ),
    ]);
    let json = r#"{"list": [{"a b": "x"}, null, {}], "map": {"k": "v", "none": null}} {"list": [], "map": {}}"#;
    let nested = arrow::json::ReaderBuilder::new(Arc::new(nested))
        .build(json.as_bytes())
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let rare: [ArrayRef; 4] = [
        Arc::new(BinaryArray::from(vec![&[0xFF; 100][..], &[], &[0]])),
        Arc::new(IntervalYearMonthArray::from(vec![-13, 14])),
        Arc::new(DurationMicrosecondArray::from(vec![-1, 86_400_000_001])),
        Arc::new(NullArray::new(2)),
    ];
    for values in nested.columns().iter().chain(&rare) {
        check(values, Layout { cluster_by: names(&["odd name(1)"]), ..Layout::default() }).await;
    }
}

#[tokio::test]
async fn what_delta_cannot_hold_is_refused_by_name() {
    let refusal = async |batch, partition_by: &[&str]| {
        let layout = Layout { partition_by: names(partition_by), ..Layout::default() };
        create_with(&in_memory(), batch, layout, &[]).await.unwrap_err().to_string()
    };
    let empty = batch_of([("city", Arc::new(StringViewArray::from(vec![""]))), ("n", longs([1]))]);
    assert!(refusal(empty, &["city"]).await.contains("`city` holds an empty string"));
    assert!(
        refusal(batch_of([("n", longs([1])), ("N", longs([1]))]), &[])
            .await
            .contains("two columns are named `n`")
    );
    assert!(
        refusal(batch_of([("u", Arc::new(UInt8Array::from(vec![1])))]), &[])
            .await
            .contains("column `u`")
    );
    assert!(refusal(batch(&[(1, 1)]), &["k", "v"]).await.contains("at least one other column"));
    assert!(refusal(batch(&[(1, 1)]), &["nope"]).await.contains("`nope`"));
}
