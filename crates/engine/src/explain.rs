//! How a model would refresh, without writing anything.

use std::collections::HashMap;
use std::fmt;

use atoll_exec::Context;
use atoll_incremental::{Advice, ChangeKind, ChangedSources};
use atoll_ir::{Rel, Source};
use atoll_lake::{IndexSize, Snapshot};
use itertools::Itertools;
use serde::{Serialize, Serializer};

use crate::cost::{CostEstimate, Seconds};
use crate::model::DELETION_VECTORS;
use crate::state::stage_status::StageStatus;
use crate::state::stage_table::{Replacing, StageTable};
use crate::state::stages::Stages;
use crate::{Engine, Inputs, Model, Policy, Profile, Reason, Result, Strategy};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// What a refresh would do now. None if no source has moved.
    pub strategy: Option<Strategy>,
    pub reason: Option<String>,
    /// Whether every stage can be maintained from its sources' changes.
    pub incremental: bool,
    /// Estimates from the logs, where there is a change to estimate.
    pub full_seconds: Option<f64>,
    pub incremental_seconds: Option<f64>,
    /// What a recompute is expected to take, whether or not anything has changed.
    pub recompute_seconds: Option<f64>,
    /// The hidden stages, then the model's own table.
    pub stages: Vec<StageExplanation>,
    /// What makes it costly, and how to rephrase it.
    pub warnings: Vec<Advice>,
    /// Those of the tables that it reads and keeps. Other models may share them.
    pub indexes: Vec<TableIndexes>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageExplanation {
    pub hidden: bool,
    pub keeps: String,
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
    /// None if it has not been built, or by a release that kept none.
    pub last_refresh: Option<Profile>,
    #[serde(serialize_with = "as_text")]
    pub plan: Rel,
    /// For the sources that have changed or, if none has, for all. None if the stage is always
    /// recomputed.
    #[serde(serialize_with = "as_optional_text")]
    pub delta_plan: Option<Rel>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableIndexes {
    /// A table's name, or `stage 1`.
    pub table: String,
    #[serde(flatten)]
    pub size: IndexSize,
}

/// A table with this many rows has files that take long to rewrite.
const LARGE_TABLE_ROWS: u64 = 500_000;

fn as_text<S: Serializer>(plan: &Rel, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(plan)
}

fn as_optional_text<S: Serializer>(plan: &Option<Rel>, serializer: S) -> Result<S::Ok, S::Error> {
    plan.as_ref().map(Rel::to_string).serialize(serializer)
}

impl Engine {
    /// `inputs` may lack the tables that are not built yet.
    pub async fn explain(
        &self,
        model: &Model,
        inputs: &Inputs,
        strategy: Strategy,
    ) -> Result<Explanation> {
        let policy = model.policy_under(strategy);
        let (Stages { all: stages, choices, .. }, visible) =
            self.stages_of(model, inputs, strategy, Replacing::Views).await?;
        let stored = StageTable::open_all(model, &stages, visible).await?;
        let mut reason = stored[stages.len() - 1]
            .rebuild_reason()
            .await?
            .or((strategy == Strategy::Full).then_some(Reason::Requested));
        let (mut behind, mut seconds, mut explained) = (Vec::new(), None, Vec::new());
        for (at, own) in stored.iter().enumerate() {
            let (stage, files) = (own.stage, own.table.as_ref().map(|table| table.files()));
            let (mut changed_sources, pinned) =
                (ChangedSources::default(), own.pin(inputs, &stored[..at]));
            match &pinned {
                None => reason = reason.or(Some(Reason::Edited)),
                Some(pinned) => match own.status(pinned).await? {
                    StageStatus::Rebuild(why) => reason = reason.or(Some(why)),
                    status => {
                        let mut context = self.context_of(own, pinned, &Default::default());
                        if let StageStatus::Behind { sources, changed } = status {
                            context.sources.extend(sources);
                            changed_sources = changed;
                            behind.push(Source::Stage(at));
                        }
                        let own_seconds = expected_seconds(own, &context);
                        let total = seconds.get_or_insert_with(Seconds::default);
                        if policy == Policy::Auto && own_seconds.favours_full(total.full) {
                            reason = reason.or(Some(Reason::Cheaper));
                        }
                        total.full += own_seconds.full;
                        total.incremental += own_seconds.incremental;
                    }
                },
            }
            let sources = stage.query.sources();
            changed_sources.sources.extend(
                sources
                    .iter()
                    .filter(|source| behind.contains(source))
                    .map(|source| (source.clone(), ChangeKind::Changed)),
            );
            if changed_sources.clock || !changed_sources.sources.is_empty() {
                behind.push(Source::Stage(at));
                reason = reason
                    .or(stage.obstacle().map(Reason::Operator))
                    .or((policy == Policy::Full).then_some(Reason::Policy));
            } else {
                changed_sources = ChangedSources {
                    sources: sources
                        .into_iter()
                        .map(|source| (source, ChangeKind::Changed))
                        .collect(),
                    clock: true,
                };
            }
            explained.push(StageExplanation {
                hidden: !own.is_visible,
                keeps: stage.summary_in(&model.query),
                rows: files.as_ref().map(|files| files.rows()),
                bytes: files.as_ref().map(|files| files.bytes()),
                last_refresh: own.record.as_ref().and_then(|record| record.profile.clone()),
                plan: stage.rows(),
                delta_plan: stage.delta(&changed_sources).ok(),
            });
        }
        if reason == Some(Reason::Edited) {
            reason = Some(stored[stages.len() - 1].what_changed(model, inputs).await);
        }
        let recompute_seconds = seconds.map(|seconds| seconds.full);
        let seconds = seconds
            .filter(|_| !behind.is_empty() && matches!(reason, None | Some(Reason::Cheaper)));
        let mut warnings = stages.iter().flat_map(|stage| stage.advice()).unique().collect_vec();
        let table = stored.last().and_then(|own| own.table.as_ref());
        warnings.extend(table.and_then(|table| advice_on_deletes(model, table)));
        if table.is_some()
            && reason.is_none()
            && !choices.include(&self.best_choices(model, inputs).await)
        {
            warnings.push(Advice {
cost: "it was built for smaller tables, by an earlier release or on Spark, and other state would now be faster".into(),
remedy: "rebuild it once, with `atoll refresh --strategy full`".into(),
});
        }
        Ok(Explanation {
            strategy: if reason.is_some() {
                Some(Strategy::Full)
            } else {
                (!behind.is_empty()).then_some(Strategy::Incremental)
            },
            reason: reason.map(|reason| reason.to_string()),
            incremental: stages.iter().all(|stage| stage.obstacle().is_none()),
            full_seconds: seconds.map(|seconds| seconds.full),
            incremental_seconds: seconds.map(|seconds| seconds.incremental),
            recompute_seconds,
            stages: explained,
            warnings,
            indexes: self.indexes_of(model, inputs, &stored),
        })
    }

    fn indexes_of(
        &self,
        model: &Model,
        inputs: &Inputs,
        stored: &[StageTable],
    ) -> Vec<TableIndexes> {
        let sources = model.query.rel.sources().into_iter().filter_map(|source| match source {
            Source::Table(name) => Some((name.to_string(), inputs.tables.get(&name)?)),
            _ => None,
        });
        let own = stored.iter().filter_map(|own| {
            let name = if own.is_visible {
                model.name.to_string()
            } else {
                format!("stage {}", own.stage.index + 1)
            };
            Some((name, own.table.as_ref()?))
        });
        let indexed = |(table, snapshot): (String, &Snapshot)| {
            Some(TableIndexes { table, size: self.indexes.as_ref()?.size_of(&snapshot.files())? })
        };
        sources.chain(own).filter_map(indexed).collect()
    }
}

fn advice_on_deletes(model: &Model, table: &Snapshot) -> Option<Advice> {
    let lacks_them = !model.deletion_vectors
        && model.could_have_deletion_vectors()
        && !table.properties().contains_key(DELETION_VECTORS);
    (lacks_them && table.files().rows() >= LARGE_TABLE_ROWS).then(|| Advice {
        cost: "each row that changes or goes has its whole file rewritten, so scattered changes rewrite the table".into(),
        remedy: "set `deletion_vectors = true` in atoll.toml, if all readers of the table support them".into(),
    })
}

fn expected_seconds(stored: &StageTable, context: &Context) -> Seconds {
    let rows = stored.table.as_ref().map_or(0, |table| table.files().rows());
    let estimate = CostEstimate::of(stored.stage, context, rows, &HashMap::new());
    let calibration = stored.record.as_ref().map(|record| record.calibration).unwrap_or_default();
    calibration.seconds(&estimate)
}

/// The estimates, the stages with their plans, and the warnings.
impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(full), Some(incremental)) = (self.full_seconds, self.incremental_seconds) {
            writeln!(f, "estimates: incremental {incremental:.2}s, full {full:.2}s\n")?;
        }
        for (at, stage) in self.stages.iter().enumerate() {
            writeln!(
                f,
                "stage {} ({}): {}",
                at + 1,
                if stage.hidden { "hidden" } else { "the table" },
                stage.keeps
            )?;
            for (title, plan) in
                [("plan", Some(&stage.plan)), ("delta plan", stage.delta_plan.as_ref())]
            {
                plan.map_or(Ok(()), |plan| {
                    writeln!(
                        f,
                        "  {title}\n{}",
                        plan.to_string().lines().map(|line| format!("    {line}")).join("\n")
                    )
                })?;
            }
        }
        self.warnings.iter().try_for_each(|Advice { cost, remedy }| {
            writeln!(f, "\nwarning: {cost}\n  help: {remedy}")
        })
    }
}
