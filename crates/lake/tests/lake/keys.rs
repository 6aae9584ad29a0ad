use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Float64Array, Int64Array, StringViewArray};
use atoll_lake::KeySet;
use itertools::Itertools;
use rand::prelude::*;

use crate::support::longs;

fn found(keys: ArrayRef, nulls_match: bool, values: ArrayRef) -> Vec<bool> {
    let set = KeySet::new(std::slice::from_ref(&keys), keys.data_type(), nulls_match).unwrap();
    set.contains(&values).unwrap().iter().map(Option::unwrap).collect()
}

#[test]
fn integers_of_any_spread_are_never_missed_and_seldom_imagined() {
    let mut random = StdRng::seed_from_u64(1);
    for (count, spread, step) in [
        (0, 9, 1),
        (1, 9, 1),
        (5000, 300, 1),
        (300, 1 << 19, 1),
        (3000, i64::MAX, 1),
        (3000, 9000, 1 << 40),
    ] {
        let mut draw =
            |count| (0..count).map(|_| random.random_range(-spread..=spread) * step).collect_vec();
        let keys = draw(count);
        let values = [draw(20_000), keys.clone(), vec![i64::MIN, i64::MAX]].concat();
        let exact: HashSet<i64> = keys.iter().copied().collect();
        let keys = longs(keys);
        assert_eq!(
            KeySet::new(&[keys.clone(), keys.clone()], keys.data_type(), true).unwrap().len(),
            exact.len()
        );

        let answers = found(keys, false, longs(values.clone()));
        assert!(
            values.iter().zip(&answers).all(|(value, &answer)| answer || !exact.contains(value))
        );
        assert!(
            values
                .iter()
                .zip(&answers)
                .filter(|&(value, &answer)| answer && !exact.contains(value))
                .count()
                < 40
        );
    }
}

#[test]
fn null_is_a_key_only_when_asked() {
    let array = || Arc::new(Int64Array::from(vec![Some(0), None])) as ArrayRef;
    assert_eq!(found(array(), true, array()), [true, true]);
    assert_eq!(found(array(), false, array()), [true, false]);
    assert_eq!(found(longs([0]), true, array()), [true, false]);
}

#[test]
fn zeros_are_equal_and_so_are_nans() {
    let floats = |values: &[f64]| Arc::new(Float64Array::from(values.to_vec())) as ArrayRef;
    assert_eq!(
        found(floats(&[-0.0, f64::NAN]), false, floats(&[0.0, -f64::NAN, 1.0])),
        [true, true, false]
    );
}

#[test]
fn strings_and_wide_decimals_match_by_value() {
    let strings = |values: &[&str]| Arc::new(StringViewArray::from(values.to_vec())) as ArrayRef;
    let long = "a string too long to be inline";
    assert_eq!(found(strings(&["", long]), false, strings(&[long, "a", ""])), [true, false, true]);

    let decimals = |values: &[i128]| Arc::new(Decimal128Array::from(values.to_vec())) as ArrayRef;
    let wide = 10i128.pow(37);
    assert_eq!(
        found(decimals(&[wide, -wide]), false, decimals(&[-wide, wide + 1, wide])),
        [true, false, true]
    );
    assert_eq!(
        found(decimals(&[wide, wide + 2]), false, decimals(&[wide + 1, wide + 2])),
        [false, true]
    );
}
