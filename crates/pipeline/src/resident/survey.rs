//! Reads the project again and again, away from the refreshes, and says what is to be kept.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use atoll_ir::TableName;
use atoll_project::Definition;
use atoll_statements::Timing;
use chrono::{TimeDelta, Utc};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;

use super::agenda::{Past, Plan};
use super::commits::Listener;
use super::{Event, News, Resident};
use crate::{Freshness, Options, Problem, Selection};

/// Between two surveys lie at least this many times as long as one took, so that a large warehouse
/// on an object store is not listed all day.
const REST: u32 = 30;

const AT_ONCE: Timing = Timing::OnUpdate(Duration::ZERO);

pub(super) struct Survey {
    pub(super) selection: Selection,
    /// Of the models that have a timing, and those that they need.
    pub(super) plans: IndexMap<TableName, Plan>,
}

/// The models of the last survey, with their timings.
type Known = HashMap<TableName, Option<Timing>>;

pub(super) async fn repeat(
    resident: Arc<Resident>,
    edited: Arc<Notify>,
    events: UnboundedSender<Event>,
    news: UnboundedSender<News>,
) {
    let (mut known, mut last_mistake) = (Known::new(), None);
    let mut listener = Listener::new(events.clone());
    loop {
        let start = Instant::now();
        let survey = take(&resident, &known).await;
        // New models are asked how they stand, which is done once and may wait for a broker.
        let is_known = |survey: &Survey| survey.plans.keys().all(|name| known.contains_key(name));
        let is_routine = survey.as_ref().map_or(true, is_known);
        if let Ok(Survey { selection, plans }) = &survey {
            known = plans.iter().map(|(name, plan)| (name.clone(), plan.timing.clone())).collect();
            listener.follow(selection, plans).await;
        }
        let mistake = survey.as_ref().err().map(|problem| problem.message.clone());
        if std::mem::replace(&mut last_mistake, mistake) != last_mistake
            && let Err(problem) = &survey
        {
            let _ = news.send(News::Mistake(problem.clone()));
        }
        let _ = events.send(Event::Surveyed(survey.ok()));
        let rest = resident.interval.max(start.elapsed() * if is_routine { REST } else { 0 });
        let _ = tokio::time::timeout(rest, edited.notified()).await;
    }
}

async fn take(resident: &Resident, known: &Known) -> Result<Survey, Problem> {
    let project = (resident.open)()?;
    let selection = match &resident.watched {
        Some(terms) => project.with_models_to_run(terms).await?.select(terms)?,
        None => project.with_models_to_show(&[]).await?.all(),
    };
    // A model that has come to have a mistake keeps its timing, so that it is seen to fail.
    let timing_of = |model: &Definition| {
        let former = known.get(&model.name).filter(|_| model.body.is_err()).cloned().flatten();
        model.timing().cloned().or(former).or(resident.watched.as_ref().map(|_| AT_ONCE))
    };
    let timings: IndexMap<_, _> =
        selection.models().map(|model| (&model.name, (model, timing_of(model)))).collect();
    let needs_of = |name: &TableName, timing: &Timing| {
        let mut needs = IndexSet::from([name.clone()]);
        for at in 0.. {
            let Some(needed) = needs.get_index(at) else { break };
            let read = selection.project.inputs(timings[needed].0).tables.into_iter();
            needs.extend(read.filter(|read| {
                timings.get(read).is_some_and(|(_, theirs)| brings(timing, theirs.as_ref()))
            }));
        }
        needs.into_iter().collect_vec()
    };
    let own = timings.iter().filter_map(|(name, (_, timing))| Some((*name, timing.as_ref()?)));
    let mut needs: HashMap<_, _> =
        own.map(|(name, timing)| (name, needs_of(name, timing))).collect();
    let kept: HashSet<_> = needs.values().flatten().cloned().collect();
    let mut pasts = match kept.iter().all(|name| known.contains_key(name)) {
        true => HashMap::new(),
        false => pasts_of(&selection.among(&kept), &resident.options).await?,
    };
    let mut plans = IndexMap::new();
    for (name, (model, timing)) in timings.iter().filter(|(name, _)| kept.contains(**name)) {
        let mut digest = DefaultHasher::new();
        selection.files_of(model).for_each(|file| file.sql.hash(&mut digest));
        let plan = Plan {
            timing: timing.clone(),
            zone: selection.project.in_zone(model.time_zone).session().time_zone,
            needs: needs.remove(name).unwrap_or_default(),
            digest: digest.finish(),
            past: pasts.remove(*name).unwrap_or_default(),
        };
        plans.insert((*name).clone(), plan);
    }
    Ok(Survey { selection: selection.clone(), plans })
}

/// Whether a refresh for the sake of a model with this timing takes in a model above it, which has
/// `theirs`.
fn brings(timing: &Timing, theirs: Option<&Timing>) -> bool {
    match theirs {
        Some(&AT_ONCE | Timing::Downstream) => true,
        // A lag counts from the sources' commits, however many models lie between.
        None | Some(Timing::TargetLag(_)) => timing.lag().is_some(),
        Some(Timing::Every(_) | Timing::Cron(_) | Timing::OnUpdate(_)) => false,
    }
}

async fn pasts_of(
    models: &Selection,
    options: &Options,
) -> Result<HashMap<TableName, Past>, Problem> {
    let now = Utc::now();
    let statuses = models.status(&Options { now, ..options.clone() }).await?;
    let pasts = models.models().zip(statuses).map(|(model, status)| {
        let seen = match status.status {
            Freshness::Current => status.refreshed_at,
            Freshness::Behind => {
                status.lag_seconds.map(|lag| now - TimeDelta::milliseconds((lag * 1e3) as i64))
            }
            Freshness::Unbuilt | Freshness::Failed => None,
        };
        (model.name.clone(), Past { seen, wrote: status.refreshed_at })
    });
    Ok(pasts.collect())
}
