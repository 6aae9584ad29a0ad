//! Rewrites that give a query better state, before it is cut into stages.
//!
//! Whether one pays depends on the data, and yet a model must keep its stages from one refresh to
//! the next. So they are chosen when the model is built ([`choose`]), and the [`Choices`] are
//! stored with it. A table that has none stored has had none made.
//!
//! What a choice of some name does to a plan is therefore a stored format. To do something else,
//! add a rewrite with another name.
//!
//! | Module | Keeps |
//! |---|---|
//! | `matching_rows` | only the groups and rows that a selective join can match |
//! | `eager_aggregation` | totals for each key of an outer join, in place of its rows |
//! | `value_counts` | a count for each value, for percentiles and `mode` |
//! | `exact_state` | unrounded float sums, and runners-up for `MIN` and `MAX` |
//! | `partitions` | the first ranks of a window, and rows to spare in a top-k |
//! | `nested_fields` | a fingerprint that knows only the fields of a struct that are read |
//! | [`recursion`](crate::rules::recursion) | the level of each row of a recursive query |

mod eager_aggregation;
mod exact_state;
mod matching_rows;
mod nested_fields;
pub(crate) mod partitions;
mod value_counts;

use std::collections::BTreeSet;

use atoll_ir::{Node, Query, Rel, Scan, Source, prune};
use serde::{Deserialize, Serialize};

use self::partitions::Partitions;
use crate::facts::Facts;

/// The choices that hold for a whole plan.
const LEVELS: &str = "levels";
const NESTED_FIELDS: &str = "nested_fields";

/// The rewrites that a model's stages were made with, most as `name:hash of the operator`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choices(BTreeSet<String>);

impl Choices {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn keep_levels(&self) -> bool {
        self.0.contains(LEVELS)
    }

    /// What stands for a plan in fingerprints.
    pub(crate) fn as_hashed(&self, plan: &Rel) -> Rel {
        if self.0.contains(NESTED_FIELDS) { nested_fields::as_columns(plan) } else { plan.clone() }
    }

    /// Whether these have each kind of rewrite that the others do, and that makes a refresh faster.
    pub fn include(&self, others: &Self) -> bool {
        let name = |choice: &String| choice.split(':').next().map(str::to_owned);
        others
            .0
            .iter()
            .filter(|other| *other != NESTED_FIELDS)
            .all(|other| self.0.iter().any(|own| name(own) == name(other)))
    }
}

/// Which rewrites may be chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Those that pay.
    Paying,
    /// Those that pay, and whose stages another engine can compute.
    Portable,
    /// All that apply, for tests.
    All,
}

/// The rewrites that pay for a query, as far as the facts tell. If they lack any, they then have
/// [questions](Facts::questions): answer those, and choose again.
pub fn choose(query: &Query, facts: &Facts, scope: Scope) -> Choices {
    let mut chooser = Chooser { choices: Choices::default(), deciding: Some((facts, scope)) };
    let plan = query.rel.select(&query.output_columns());
    if nested_fields::as_columns(&plan) != plan {
        chooser.choices.0.insert(NESTED_FIELDS.into());
    }
    if scope != Scope::Portable
        && plan.nodes().iter().any(|rel| matches!(rel.node(), Node::Recursive(_)))
    {
        chooser.choices.0.insert(LEVELS.into());
    }
    rewrite(query, &mut chooser);
    chooser.choices
}

/// The query's plan with the chosen rewrites, and how its windows and top-k are to be stored.
pub(crate) fn apply(query: &Query, choices: &Choices) -> (Rel, Partitions) {
    if choices.is_empty() {
        return (query.rel.select(&query.output_columns()), Partitions::default());
    }
    rewrite(query, &mut Chooser { choices: choices.clone(), deciding: None })
}

fn rewrite(query: &Query, chooser: &mut Chooser) -> (Rel, Partitions) {
    type Rewrite = fn(&Rel, &mut Chooser) -> Option<Rel>;
    const REWRITES: [(&str, Rewrite); 4] = [
        ("keeping only what can match", matching_rows::rewrite),
        ("aggregating below joins", eager_aggregation::rewrite),
        ("counting values", value_counts::rewrite),
        ("making aggregates retractable", exact_state::rewrite),
    ];
    let outputs = query.output_columns();
    let mut plan = query.rel.select(&outputs);
    for (pass, rewrite) in REWRITES {
        let rewritten = plan.transform(&mut |rel| rewrite(&rel, chooser).unwrap_or(rel));
        if rewritten != plan {
            plan = prune(&rewritten, &outputs).after_pass(pass);
        }
    }
    let partitions = Partitions::of(&plan, chooser);
    (plan, partitions)
}

/// Who can compute the stages that a rewrite makes.
#[derive(Clone, Copy, PartialEq)]
enum Runs {
    Anywhere,
    OnlyInAtoll,
}

/// Makes the choices, or repeats those that were made.
struct Chooser<'f> {
    choices: Choices,
    deciding: Option<(&'f Facts, Scope)>,
}

impl Chooser<'_> {
    /// Whether the rewrite of this name is applied to `operator`.
    fn takes(
        &mut self,
        name: &str,
        operator: &Rel,
        runs: Runs,
        pays: impl FnOnce(&Facts) -> bool,
    ) -> bool {
        // The step of a recursion has no stages.
        let is_in_recursion =
            |rel: &Rel| matches!(rel.node(), Node::Scan(Scan { source: Source::LastRound, .. }));
        if operator.nodes().iter().any(is_in_recursion) {
            return false;
        }
        let choice = format!(
            "{name}:{:.8}",
            self.choices.as_hashed(operator).fingerprint(&|_| String::new())
        );
        let is_taken = match self.deciding {
            None => return self.choices.0.contains(&choice),
            Some((_, Scope::Portable)) if runs == Runs::OnlyInAtoll => false,
            Some((_, Scope::All)) => true,
            Some((facts, _)) => pays(facts),
        };
        self.choices.0.extend(is_taken.then_some(choice));
        is_taken
    }
}
