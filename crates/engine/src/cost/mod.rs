//! What each strategy would cost a stage, from the tables' logs alone.
//!
//! A [`CostEstimate`] counts work in values read: rows times columns, with more for a value that is
//! written or consolidated. How many seconds a value takes depends on the query and the machine, so
//! each stage learns that from its own refreshes, as its [`CostCalibration`].

mod calibration;
mod estimate;

pub(crate) use calibration::{Choice, CostCalibration, Seconds};
pub(crate) use estimate::{
    ChangeSizes, CostEstimate, most_rows_reached, table_scans, values_of_other_readers,
};
