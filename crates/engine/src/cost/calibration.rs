//! From estimated work to seconds, and from seconds to a choice.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::estimate::CostEstimate;

/// For a stage that has not been timed: 200 million values a second, the order of a Parquet scan.
const ASSUMED_SECONDS_PER_VALUE: f64 = 5e-9;

/// How far the incremental rate may lie from the full one. Without a bound, one slow refresh would
/// rule out all later ones, which alone could correct it.
const MAX_RATE_RATIO: f64 = 4.0;

/// A smaller gain is not worth a recompute, which hands the models above a large change. A refresh
/// that takes less than twice this shows only its fixed costs.
const NOISE_SECONDS: f64 = 0.01;

/// Nor is a gain of less than this share of what recomputing the stages below would take.
const NOISE_SHARE: f64 = 0.03;

/// Less work than this many values is not timed: the fixed costs would pass for its rate.
const MIN_VALUES_TO_LEARN: f64 = 1e4;

/// A change of a smaller share of the rows says little about one near the break-even.
const MIN_SHARE_TO_LEARN: f64 = 0.01;

/// Seconds for each value of estimated work, as measured. It is stored in the progress record.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CostCalibration {
    full: Option<f64>,
    incremental: Option<f64>,
}

/// What each strategy is expected to take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seconds {
    pub(crate) full: f64,
    pub(crate) incremental: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Full,
    Incremental,
    /// Files were rewritten, and the choice turns on how many of their rows differ.
    DependsOnTheChange,
}

impl Seconds {
    /// `below` is the seconds that recomputing the stages below would take.
    pub(crate) fn favours_full(self, below: f64) -> bool {
        self.full + NOISE_SECONDS.max(NOISE_SHARE * below) < self.incremental
    }
}

impl CostCalibration {
    pub(crate) fn seconds(&self, estimate: &CostEstimate) -> Seconds {
        let full_rate = self.full.unwrap_or(ASSUMED_SECONDS_PER_VALUE);
        let bounded =
            |rate: f64| rate.clamp(full_rate / MAX_RATE_RATIO, full_rate * MAX_RATE_RATIO);
        let incremental_rate = self.incremental.map_or(full_rate, bounded);
        Seconds {
            full: estimate.full * full_rate,
            incremental: estimate.reading * full_rate + estimate.incremental * incremental_rate,
        }
    }

    /// Chooses by the estimates for the smallest and the largest change that the logs allow.
    pub(crate) fn choose(
        &self,
        smallest: &CostEstimate,
        largest: &CostEstimate,
        below: f64,
    ) -> Choice {
        if self.seconds(smallest).favours_full(below) {
            Choice::Full
        } else if self.seconds(largest).favours_full(below) {
            Choice::DependsOnTheChange
        } else {
            Choice::Incremental
        }
    }

    pub(crate) fn record_full(&mut self, estimate: &CostEstimate, took: Duration) {
        learn(&mut self.full, estimate.full, took);
    }

    pub(crate) fn record_incremental(&mut self, estimate: &CostEstimate, took: Duration) {
        if estimate.changed_share > MIN_SHARE_TO_LEARN && estimate.reading < estimate.incremental {
            learn(&mut self.incremental, estimate.incremental, took);
        }
    }
}

/// Moves a rate to the geometric mean of itself and a new measurement.
fn learn(rate: &mut Option<f64>, values: f64, took: Duration) {
    let seconds = took.as_secs_f64();
    if seconds > 2.0 * NOISE_SECONDS && values > MIN_VALUES_TO_LEARN {
        let measured = seconds / values;
        *rate = Some(rate.map_or(measured, |old| (old * measured).sqrt()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(incremental: f64) -> CostEstimate {
        CostEstimate { full: 1e8, reading: 0.0, incremental, changed_share: 0.1 }
    }

    #[test]
    fn the_change_is_read_only_if_its_size_decides() {
        let choose =
            |least, most| CostCalibration::default().choose(&estimate(least), &estimate(most), 0.0);
        assert_eq!(choose(1e6, 1e7), Choice::Incremental);
        assert_eq!(choose(1e6, 1e9), Choice::DependsOnTheChange);
        assert_eq!(choose(1e9, 1e9), Choice::Full);
    }

    #[test]
    fn one_slow_refresh_does_not_rule_out_the_next() {
        let (mut calibration, small) = (CostCalibration::default(), estimate(1e6));
        calibration.record_incremental(&small, Duration::from_secs(3600));
        assert_eq!(calibration.choose(&small, &small, 0.0), Choice::Incremental);
    }
}
