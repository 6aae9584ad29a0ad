//! What a sweep measured, and what follows from it.

use atoll_engine::Strategy;
use clap::ValueEnum;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use crate::output::{Table, units};

/// How much slower than the better strategy `auto` may be and still count as right.
const TOLERANCE: f64 = 1.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Change {
    /// New rows at the end of the tables
    Append,
    /// Deletes all over the tables, which rewrite most of their files
    Scattered,
}

impl Change {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Append => "Rows appended",
            Self::Scattered => "Rows deleted all over",
        }
    }
}

/// One model after one change, refreshed in each of the three ways.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Case {
    pub(super) change: Change,
    pub(super) percent: f64,
    pub(super) model: String,
    /// Absent if the model cannot be refreshed incrementally.
    pub(super) incremental_seconds: Option<f64>,
    pub(super) full_seconds: f64,
    pub(super) auto_seconds: f64,
    pub(super) auto_chose: Strategy,
}

impl Case {
    pub(super) fn speed_up(&self) -> Option<f64> {
        self.incremental_seconds.map(|seconds| self.full_seconds / seconds)
    }

    fn best_seconds(&self) -> f64 {
        self.incremental_seconds.map_or(self.full_seconds, |seconds| seconds.min(self.full_seconds))
    }

    fn auto_was_close(&self) -> bool {
        self.auto_seconds <= TOLERANCE * self.best_seconds()
    }

    /// Judges the choice by the time of the strategy chosen, and so leaves out the noise of a third
    /// run.
    fn auto_chose_well(&self) -> bool {
        let chosen = self.incremental_seconds.filter(|_| self.auto_chose == Strategy::Incremental);
        chosen.unwrap_or(self.full_seconds) <= TOLERANCE * self.best_seconds()
    }
}

pub(super) struct Results {
    /// What was measured, in a line.
    pub(super) title: String,
    pub(super) cases: Vec<Case>,
}

/// The cases of one kind of change.
pub(super) struct Sweep<'a> {
    pub(super) change: Change,
    cases: Vec<&'a Case>,
}

/// Speed-ups by the size of the change in percent, smallest first.
pub(super) type Curve = Vec<(f64, f64)>;

impl Results {
    pub(super) fn sweeps(&self) -> Vec<Sweep<'_>> {
        let of = |change| {
            let cases = self.cases.iter().filter(|case| case.change == change);
            Sweep {
                change,
                cases: cases.sorted_by(|a, b| a.percent.total_cmp(&b.percent)).collect(),
            }
        };
        self.cases.iter().map(|case| case.change).unique().map(of).collect()
    }

    pub(super) fn models(&self) -> Vec<&str> {
        self.cases.iter().map(|case| case.model.as_str()).unique().collect()
    }

    pub(super) fn json(&self) -> Value {
        let sweep = |sweep: &Sweep| {
            let means = sweep
                .mean()
                .into_iter()
                .map(|(percent, ratio)| json!({ "percent": percent, "speed_up": ratio }));
            json!({
                "change": sweep.change,
                "geometric_mean": means.collect_vec(),
                "break_even_percent": break_even(&sweep.mean()),
            })
        };
        json!({
            "title": self.title,
            "cases": self.cases,
            "sweeps": self.sweeps().iter().map(sweep).collect_vec(),
            "auto_within_20_percent": self.count(Case::auto_was_close),
            "auto_choice_within_20_percent": self.count(Case::auto_chose_well),
        })
    }

    pub(super) fn text(&self) -> String {
        let mut text = format!("{}\n", self.title);
        for sweep in self.sweeps() {
            let title = sweep.change.title();
            text += &format!(
                "\n{title}: times faster than a full refresh\n{}\n",
                sweep.table(&self.models())
            );
        }
        let share = |count: usize| format!("{count} ({}%)", 100 * count / self.cases.len().max(1));
        text += &format!(
            "\n* auto chose to recompute. Below 1×, incremental lost; – is where it was refused.\n\
             Of {} cases, incremental lost {}.\n\
             auto ran within 20% of the better strategy in {}; the strategy that it chose did in {}.\n\
             Every deterministic result was checked against its query.",
            self.cases.len(),
            share(self.count(|case| case.speed_up().is_some_and(|ratio| ratio < 1.0))),
            share(self.count(Case::auto_was_close)),
            share(self.count(Case::auto_chose_well)),
        );
        let mut misses =
            Table::new(["model", "change", "size", "auto chose", "auto", "incremental", "full"]);
        for case in self.cases.iter().filter(|case| !case.auto_chose_well()) {
            misses.row([
                case.model.clone(),
                case.change.title().to_lowercase(),
                format!("{}%", case.percent),
                units::strategy(Some(case.auto_chose)).into(),
                units::seconds(case.auto_seconds),
                case.incremental_seconds.map_or_else(|| "–".into(), units::seconds),
                units::seconds(case.full_seconds),
            ]);
        }
        if self.count(Case::auto_chose_well) < self.cases.len() {
            text += &format!("\n\nWhere auto chose badly\n{}", misses.numeric([2, 4, 5, 6]));
        }
        text
    }

    fn count(&self, test: impl Fn(&Case) -> bool) -> usize {
        self.cases.iter().filter(|case| test(case)).count()
    }
}

impl Sweep<'_> {
    pub(super) fn sizes(&self) -> Vec<f64> {
        self.cases.iter().map(|case| case.percent).dedup().collect()
    }

    pub(super) fn of(&self, model: &str) -> Vec<&Case> {
        self.cases.iter().copied().filter(|case| case.model == model).collect()
    }

    pub(super) fn curve(&self, model: &str) -> Curve {
        self.of(model).iter().filter_map(|case| Some((case.percent, case.speed_up()?))).collect()
    }

    /// The geometric mean over the models.
    pub(super) fn mean(&self) -> Curve {
        let at = |percent: f64| {
            let cases = self.cases.iter().filter(|case| case.percent == percent);
            let logs = cases.filter_map(|case| case.speed_up()).map(f64::ln).collect_vec();
            (!logs.is_empty())
                .then(|| (percent, (logs.iter().sum::<f64>() / logs.len() as f64).exp()))
        };
        self.sizes().into_iter().filter_map(at).collect()
    }

    fn table(&self, models: &[&str]) -> Table {
        let sizes = self.sizes();
        let line =
            |first: &str, full: String, cell: &dyn Fn(f64) -> Option<String>, last: String| {
                let cells = sizes.iter().map(|&size| cell(size).unwrap_or_default());
                [first.into(), full].into_iter().chain(cells).chain([last]).collect_vec()
            };
        let headings =
            line("model", "full".into(), &|size| Some(format!("{size}%")), "break-even".into());
        let mut table = Table::new(&headings).numeric(1..headings.len());
        for model in models {
            let cases = self.of(model);
            let Some(smallest) = cases.first() else { continue };
            let cell = |size| {
                let case = cases.iter().find(|case| case.percent == size)?;
                let mark = if case.auto_chose == Strategy::Full { "*" } else { "" };
                Some(format!("{mark}{}", case.speed_up().map_or_else(|| "–".into(), units::times)))
            };
            table.row(line(
                model,
                units::seconds(smallest.full_seconds),
                &cell,
                crossing(&self.curve(model)),
            ));
        }
        let mean = self.mean();
        let cell = |size| {
            mean.iter().find(|(percent, _)| *percent == size).map(|&(_, ratio)| units::times(ratio))
        };
        table.row(line("geometric mean", String::new(), &cell, crossing(&mean)));
        table
    }
}

/// The size past which incremental never wins again, interpolated on logarithmic scales.
pub(super) fn break_even(curve: &Curve) -> Option<f64> {
    let last_win = curve.iter().rposition(|&(_, ratio)| ratio >= 1.0)?;
    let ((small, won), &(large, lost)) = (curve[last_win], curve.get(last_win + 1)?);
    Some(small * (large / small).powf(won.ln() / (won.ln() - lost.ln())))
}

pub(super) fn crossing(curve: &Curve) -> String {
    match (break_even(curve), curve.first(), curve.last()) {
        (Some(percent), ..) => {
            format!("{percent:.*}%", (1.0 - percent.log10().floor()).max(0.0) as usize)
        }
        (None, _, Some((largest, ratio))) if *ratio >= 1.0 => format!("over {largest}%"),
        (None, Some((smallest, _)), _) => format!("under {smallest}%"),
        _ => "–".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_where_incremental_stops_winning() {
        assert_eq!(crossing(&vec![(0.1, 0.9), (1.0, 4.0), (100.0, 0.25)]), "10%");
        assert_eq!(crossing(&vec![(0.01, 2.0), (0.1, 0.5)]), "0.032%");
        assert_eq!(crossing(&vec![(1.0, 3.0), (50.0, 1.1)]), "over 50%");
        assert_eq!(crossing(&vec![(1.0, 0.9), (50.0, 0.5)]), "under 1%");
    }

    #[test]
    fn judges_auto_by_its_run_and_by_its_choice() {
        let case = |auto_chose, auto_seconds| Case {
            change: Change::Append,
            percent: 1.0,
            model: "m".into(),
            incremental_seconds: Some(1.0),
            full_seconds: 2.0,
            auto_seconds,
            auto_chose,
        };
        let verdict = |case: Case| (case.auto_was_close(), case.auto_chose_well());
        assert_eq!(verdict(case(Strategy::Incremental, 1.1)), (true, true));
        assert_eq!(verdict(case(Strategy::Incremental, 1.3)), (false, true));
        assert_eq!(verdict(case(Strategy::Full, 2.0)), (false, false));
    }
}
