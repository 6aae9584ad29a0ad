//! Which stages a model has: those that it was built with or, for a build, the best for its data.

use atoll_incremental::{Choices, Facts, Scope, Stage, choose, split_with};

use super::stage_table::{Opened, Replacing, open_visible};
use crate::{Engine, Inputs, Model, Result, Strategy, sampling};

/// Each round of questions can raise others, but only for the rewrites that its answers allowed.
const MOST_ROUNDS: usize = 8;

pub(crate) struct Stages {
    pub(crate) all: Vec<Stage>,
    pub(crate) choices: Choices,
    /// Whether the query is as it was, but its stages are not.
    pub(crate) have_changed: bool,
}

impl Engine {
    /// Also gives what the model's folder holds, which it had to open.
    pub(crate) async fn stages_of(
        &self,
        model: &Model,
        inputs: &Inputs,
        strategy: Strategy,
        replacing: Replacing,
    ) -> Result<(Stages, Opened)> {
        crate::result_schema(&model.query)?;
        let visible = Opened::of(open_visible(model, replacing).await?).await?;
        let with = |choices: Choices| Stages {
            all: split_with(&model.query, &choices),
            choices,
            have_changed: false,
        };
        let built = visible.record.as_ref().and_then(|record| {
            let stages = with(record.rewrites.clone());
            (stages.all.last()?.fingerprint == record.fingerprint).then_some(stages)
        });
        let stages = match built {
            Some(built) if strategy != Strategy::Full => built,
            built => {
                let best = with(self.best_choices(model, inputs).await);
                Stages {
                    have_changed: built.is_some_and(|built| built.choices != best.choices),
                    ..best
                }
            }
        };
        Ok((stages, visible))
    }

    pub(crate) async fn best_choices(&self, model: &Model, inputs: &Inputs) -> Choices {
        let scope = match std::env::var("ATOLL_FORCE_REWRITES").as_deref() {
            Ok("none") => return Choices::default(),
            Ok("all") => Scope::All,
            _ if self.spark.is_some() => Scope::Portable,
            _ => Scope::Paying,
        };
        let mut facts = Facts::new(
            inputs.tables.iter().map(|(name, table)| (name.clone(), table.files().rows())),
        );
        let mut choices = choose(&model.query, &facts, scope);
        for _ in 0..MOST_ROUNDS {
            let questions = facts.questions();
            if questions.is_empty() {
                break;
            }
            sampling::answer(questions, &self.context(inputs, Default::default()), &mut facts)
                .await;
            choices = choose(&model.query, &facts, scope);
        }
        choices
    }
}
