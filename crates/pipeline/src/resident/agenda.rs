//! Which models are due, and when the next will be. No I/O, and no clock but the one it is given.

use std::collections::HashSet;
use std::time::Duration;

use atoll_ir::TableName;
use atoll_statements::Timing;
use atoll_types::datetime::Zone;
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use itertools::Itertools;
use uuid::Uuid;

use super::round::Done;
use crate::Status;

type Time = DateTime<Utc>;

/// The wait after a failure starts at the interval, and doubles this many times.
const MOST_DOUBLINGS: u32 = 6;

/// A refresh is planned to end this fraction of a target lag before the lag is missed.
const SPARE_FRACTION: u32 = 10;

/// What the project says of a model that is kept.
pub(super) struct Plan {
    /// None if it is refreshed only for the sake of others.
    pub(super) timing: Option<Timing>,
    pub(super) zone: Zone,
    /// The models that are refreshed together with it, and itself.
    pub(super) needs: Vec<TableName>,
    /// Of its SQL and that of the views it reads, by which an edit is seen.
    pub(super) digest: u64,
    /// For a model that is new to this process: what its table tells.
    pub(super) past: Past,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Past {
    /// Every change before this time is in its table.
    pub(super) seen: Option<Time>,
    /// When a refresh last had something to do.
    pub(super) wrote: Option<Time>,
}

#[derive(Default)]
struct State {
    past: Past,
    /// How long its refreshes have lately taken, with those of the models that it needs.
    took: Duration,
    /// When it heard of the first commit that no refresh has started on.
    stirred: Option<Time>,
    /// The round that has it.
    round: Option<Uuid>,
    failures: u32,
    rests_until: Option<Time>,
}

pub(super) struct Agenda {
    interval: Duration,
    models: IndexMap<TableName, (Plan, State)>,
}

impl Agenda {
    pub(super) fn new(interval: Duration) -> Self {
        Self { interval, models: IndexMap::new() }
    }

    /// An edit may be the cure for a failure, so it ends the wait.
    pub(super) fn replan(&mut self, plans: IndexMap<TableName, Plan>) {
        let mut earlier = std::mem::take(&mut self.models);
        for (name, plan) in plans {
            let state = match earlier.swap_remove(&name) {
                Some((old, state)) if old.digest == plan.digest => state,
                Some((_, state)) => {
                    State { rests_until: state.rests_until.map(|_| Time::UNIX_EPOCH), ..state }
                }
                None => State { past: plan.past, ..State::default() },
            };
            self.models.insert(name, (plan, state));
        }
    }

    pub(super) fn stir(&mut self, models: &[TableName], now: Time) {
        for name in models {
            if let Some((_, state)) = self.models.get_mut(name) {
                state.stirred.get_or_insert(now);
            }
        }
    }

    /// The models that are due and can start, with all that they need, as a new round.
    ///
    /// One that needs a model which is under way waits for it, and meanwhile keeps its other needs
    /// from starting. Else two that are always busy by turns could keep it waiting for ever.
    pub(super) fn start(&mut self, now: Time) -> Option<(Uuid, Vec<TableName>)> {
        let (mut picked, mut reserved) = (HashSet::new(), HashSet::new());
        let idle = self.models.values().filter(|(_, state)| state.round.is_none());
        let due = idle.filter_map(|(plan, state)| Some((self.due(plan, state)?, plan)));
        for (_, plan) in due.filter(|(due, _)| *due <= now).sorted_by_key(|(due, _)| *due) {
            let needs = || plan.needs.iter().filter_map(|name| self.models.get_full(name));
            if needs().any(|(_, _, (_, state))| state.rests_until > Some(now)) {
                continue;
            }
            let waits =
                needs().any(|(at, _, (_, state))| state.round.is_some() || reserved.contains(&at));
            if waits { &mut reserved } else { &mut picked }.extend(needs().map(|(at, ..)| at));
        }
        let (round, mut names) = (Uuid::new_v4(), Vec::new());
        for at in picked.into_iter().sorted() {
            let (name, (_, state)) = self.models.get_index_mut(at)?;
            (state.round, state.stirred) = (Some(round), None);
            names.push(name.clone());
        }
        (!names.is_empty()).then_some((round, names))
    }

    /// Until something will be due that is not now, and at most the interval.
    pub(super) fn time_to_next(&self, now: Time) -> Duration {
        let times = self
            .models
            .values()
            .flat_map(|(plan, state)| [self.due(plan, state), state.rests_until]);
        let waits =
            times.flatten().filter(|time| *time > now).flat_map(|time| (time - now).to_std());
        waits.fold(self.interval, Duration::min)
    }

    /// For a round that did not start after all.
    pub(super) fn release(&mut self, round: Uuid, now: Time) {
        for (_, state) in self.models.values_mut() {
            if state.round.take_if(|own| *own == round).is_some() {
                state.stirred = Some(now);
            }
        }
    }

    pub(super) fn note(&mut self, done: &Done, now: Time) {
        let Some((_, state)) = self.models.get_mut(&done.model) else { return };
        if state.round.take_if(|round| *round == done.round).is_none() {
            return;
        }
        match done.report.status {
            Status::Skipped => state.stirred = Some(now),
            Status::Failed => {
                let doublings = state.failures.min(MOST_DOUBLINGS);
                state.rests_until = Some(now + self.interval * (1 << doublings));
                state.failures += 1;
            }
            status => {
                (state.past.seen, state.failures, state.rests_until) = (Some(done.began), 0, None);
                if status == Status::Refreshed {
                    let took = (now - done.began).to_std().unwrap_or_default();
                    (state.past.wrote, state.took) = (Some(done.began), took.max(state.took / 2));
                }
            }
        }
    }

    /// None if it waits to be needed.
    fn due(&self, plan: &Plan, state: &State) -> Option<Time> {
        let timing = plan.timing.as_ref()?;
        let seen = state.past.seen.unwrap_or(Time::UNIX_EPOCH);
        match timing {
            Timing::Downstream => None,
            _ if state.rests_until.is_some() => state.rests_until,
            _ if state.past.seen.is_none() => Some(Time::UNIX_EPOCH),
            Timing::Every(period) => Some(seen + *period),
            Timing::Cron(cron) => cron.next_after(seen, plan.zone),
            Timing::OnUpdate(rest) => {
                let look = state.stirred.unwrap_or(seen + self.interval);
                Some(state.past.wrote.map_or(look, |wrote| look.max(wrote + *rest)))
            }
            // A commit that just missed the last refresh must be in by the end of the next.
            Timing::TargetLag(lag) => {
                let spare = *lag / SPARE_FRACTION;
                Some(seen + lag.saturating_sub(spare + 2 * state.took).max(spare))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Refreshed;

    const SECOND: Duration = Duration::from_secs(1);

    /// A name, a timing, the others that it needs, and the seconds that it takes. With none it fails.
    type Model = (&'static str, Option<Timing>, &'static [&'static str], Option<i64>);

    /// When each model starts, in seconds, while its sources never stop changing.
    fn starts(models: &[Model], seconds: i64) -> Vec<Vec<i64>> {
        let name = |name: &&str| TableName::dotted(name);
        let plan = |(own, timing, others, _): &Model| {
            let needs = others.iter().chain([own]).map(name).collect();
            let (timing, past) = (timing.clone(), Past::default());
            (name(own), Plan { timing, zone: Zone::UTC, needs, digest: 0, past })
        };
        let mut agenda = Agenda::new(2 * SECOND);
        agenda.replan(models.iter().map(plan).collect());
        let (mut starts, mut running) = (vec![Vec::new(); models.len()], Vec::<(i64, Done)>::new());
        for second in 0..seconds {
            let now = Time::from_timestamp(second, 0).unwrap();
            for (_, done) in running.extract_if(.., |(end, _)| *end <= second) {
                agenda.note(&done, now);
            }
            agenda.stir(&models.iter().map(|model| name(&model.0)).collect_vec(), now);
            let Some((round, names)) = agenda.start(now) else { continue };
            for (at, (own, _, others, takes)) in models.iter().enumerate() {
                if names.contains(&name(own)) {
                    let is_held = models.iter().any(|m| others.contains(&m.0) && m.3.is_none());
                    let status = match takes {
                        _ if is_held => Status::Skipped,
                        Some(_) => Status::Refreshed,
                        None => Status::Failed,
                    };
                    let report = Refreshed { status, ..Refreshed::unchanged(own.to_string()) };
                    let done = Done { model: name(own), round, began: now, report, log: None };
                    running.push((second + takes.unwrap_or(1), done));
                    starts[at].push(second);
                }
            }
        }
        starts
    }

    const AT_ONCE: Option<Timing> = Some(Timing::OnUpdate(Duration::ZERO));

    #[test]
    fn each_timing_is_kept_and_no_more() {
        let models: [Model; 5] = [
            ("every", Some(Timing::Every(40 * SECOND)), &[], Some(3)),
            ("rests", Some(Timing::OnUpdate(30 * SECOND)), &[], Some(3)),
            ("unread", Some(Timing::Downstream), &[], Some(1)),
            ("read", Some(Timing::Downstream), &[], Some(1)),
            ("lag", Some(Timing::TargetLag(60 * SECOND)), &["read"], Some(5)),
        ];
        let wanted = [&[0, 40, 80][..], &[0, 30, 60, 90], &[], &[0, 44, 88], &[0, 44, 88]];
        assert_eq!(starts(&models, 100), wanted);
    }

    #[test]
    fn a_slow_model_holds_up_neither_a_stranger_nor_what_it_reads() {
        let models: [Model; 3] = [
            ("shared", AT_ONCE, &[], Some(1)),
            ("slow", AT_ONCE, &["shared"], Some(4)),
            ("stranger", AT_ONCE, &[], Some(2)),
        ];
        assert_eq!(starts(&models, 6), [&[0, 1, 2, 3, 4, 5][..], &[0, 4], &[0, 2, 4]]);
    }

    #[test]
    fn two_that_are_busy_by_turns_do_not_starve_their_reader() {
        let models: [Model; 3] = [
            ("a", AT_ONCE, &[], Some(7)),
            ("b", AT_ONCE, &[], Some(11)),
            ("both", Some(Timing::Every(20 * SECOND)), &["a", "b"], Some(12)),
        ];
        // It is due at 20. Each of the two has a change from before that, and so goes once more.
        assert_eq!(starts(&models, 50)[2], [0, 33]);
    }

    #[test]
    fn a_failure_backs_off_and_holds_up_only_its_dependants() {
        let models: [Model; 3] = [
            ("broken", None, &[], None),
            ("reader", AT_ONCE, &["broken"], Some(1)),
            ("stranger", Some(Timing::Every(100 * SECOND)), &[], Some(1)),
        ];
        let tries = [0, 3, 8, 17, 34, 67, 132, 261, 390];
        assert_eq!(starts(&models, 400), [&tries[..], &tries, &[0, 100, 200, 300]]);
    }
}
