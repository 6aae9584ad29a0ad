use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Decimal128Array, RecordBatch};
use arrow::datatypes::DataType;
use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::bound;
use crate::eval::kernel::Arg;
use crate::eval::{Args, arithmetic, cast};
use crate::text::number::power_of_ten;
use crate::types::decimal;
use crate::{Column, Op, Scalar, apply, compile, functions, schema_of, typing};

fn random_type(random: &mut StdRng) -> DataType {
    let precision = random.random_range(1..=38);
    let most = if random.random() { precision.min(4) } else { precision };
    decimal(precision, random.random_range(0..=most))
}

fn random_decimals(random: &mut StdRng) -> ArrayRef {
    let data_type = random_type(random);
    let (precision, _) = crate::types::digits(&data_type).unwrap();
    let most = power_of_ten(random.random_range(1..=precision)) - 1;
    let values = [
        most,
        -most,
        random.random_range(-most..=most),
        random.random_range(-most..=most) / 10 * 5,
    ];
    Arc::new(
        values
            .map(Some)
            .into_iter()
            .chain([None])
            .collect::<Decimal128Array>()
            .with_data_type(data_type),
    )
}

#[test]
fn shortcuts_on_decimals_agree_with_exact_arithmetic() {
    let (mut random, mut compared) = (StdRng::seed_from_u64(1), 0);
    for op in [Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::Cast].repeat(2000) {
        let [left, right] = [(); 2].map(|()| random_decimals(&mut random));
        let is_natural = op != Op::Cast && random.random_bool(0.8);
        let result = &if is_natural {
            typing::result_type(op, left.data_type(), right.data_type())
        } else {
            random_type(&mut random)
        };
        let args = Args {
            op,
            rows: left.len(),
            args: [left, right].map(|array| Arg { array, is_constant: false }).into(),
            result,
        };
        let (fast, exact) = match op {
            Op::Cast => (
                cast::shortcut(&args),
                args.map(&|row| cast::convert(row.value(0), row.data_type(0), result, false)),
            ),
            _ => (
                arithmetic::shortcut(op, &args),
                args.map_present(&|row| arithmetic::exact(op, row)),
            ),
        };
        if let Some(fast) = fast {
            assert_eq!(
                &fast,
                &exact.unwrap(),
                "{op:?} of {:?} and {:?}",
                args.args[0].array,
                args.args[1].array
            );
            compared += 1;
        }
    }
    assert!(compared > 4000, "only {compared} batches took a shortcut");
}

/// Each type's most awkward values.
const EXTREMES: [&str; 14] = [
    "array(-2147483648, 2147483647, 0, -1, NULL)",
    "array(9223372036854775807, -9223372036854775808, NULL, 0, -1)",
    "array(double('NaN'), -1.7E308, 4.9E-324, double('Infinity'), NULL)",
    "array(9999999999999999999999999999.9999999999, NULL, -9999999999999999999999999999.9999999999, 0, 1)",
    "array(-9.9, 9.9, NULL, 0.0, 0.5)",
    "array('é😀%', '', 'year', NULL, '$[')",
    "array(date_from_unix_date(106751991), date_from_unix_date(-106751991), NULL, DATE '2024-02-29', DATE '0000-01-01')",
    "array(timestamp_micros(-9223371936854775808), timestamp_micros(9223372036854775807), timestamp(0), NULL, timestamp(-1))",
    "array(INTERVAL '106751991' DAY, NULL, INTERVAL '0' DAY, INTERVAL '-106751991' DAY, INTERVAL '1' SECOND)",
    "array(array(1, NULL), NULL, array(), array(2), array(3, 3))",
    "array(map('a', 1), map(), NULL, map('b', NULL), map('a', 2))",
    "array(X'FF', X'', NULL, X'00', X'C3')",
    r#"array(parse_json('{"a": [1e400, 0.10]}'), NULL, parse_json('null'), parse_json('[]'), parse_json('"é"'))"#,
    "array(NULL, NULL, NULL, NULL, NULL)",
];

/// Calls every function on every mix of those that it accepts.
#[test]
fn no_kernel_panics_and_none_that_is_safe_fails() {
    // An extreme count makes these use gigabytes, here as in Spark.
    const HUNGRY: [&str; 7] =
        ["array_insert", "array_repeat", "lpad", "rpad", "repeat", "sequence", "space"];
    let arrays = EXTREMES.map(|sql| match bound(sql, &[]).unwrap() {
        Scalar::Literal(datafusion_common::ScalarValue::List(list)) => list.value(0),
        other => panic!("{sql} is {other:?}"),
    });
    let columns = arrays.each_ref().map(|array| Column::new("c", array.data_type().clone()));
    let batch = RecordBatch::try_new(schema_of(&columns), arrays.to_vec()).unwrap();
    let rows = (0..batch.num_rows()).map(|row| batch.slice(row, 1)).collect_vec();
    let check = |scalar: &Scalar| {
        let compiled = compile(scalar, &columns).unwrap();
        match compiled.evaluate(&batch) {
            Ok(result) => assert_eq!(result.data_type(), scalar.data_type(), "{scalar:?}"),
            Err(error) => {
                assert!(scalar.can_fail(), "{scalar:?} fails: {error}");
                // The first error hides the other rows.
                rows.iter().for_each(|row| drop(compiled.evaluate(row)));
            }
        }
    };
    let mut random = StdRng::seed_from_u64(2);
    for name in functions::public_names().filter(|name| !HUNGRY.contains(name)) {
        let short = (0..3)
            .flat_map(|count| std::iter::repeat_n(columns.iter(), count).multi_cartesian_product());
        let long = (0..30).map(|_| (0..3).map(|_| &columns[random.random_range(0..8)]).collect());
        let calls = short
            .chain(long)
            .filter_map(|args| apply(name, args.into_iter().map(Column::scalar).collect()).ok());
        calls.filter(|call| !call.reads_clock()).for_each(|call| check(&call));
    }
    for (from, to) in columns.iter().cartesian_product(&columns) {
        typing::cast(Op::Cast, from.scalar(), to.data_type()).iter().for_each(check);
    }
}
