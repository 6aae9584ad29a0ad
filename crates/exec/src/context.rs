//! What a plan reads, and what it may use.

use std::collections::HashMap;
use std::sync::Arc;

use atoll_ir::{Moment, Rel, Scalar, Source};
use atoll_lake::{IndexUse, Metrics};
use atoll_types::UTC;
use chrono::{DateTime, Utc};
use datafusion_common::{Result, ScalarValue, internal_datafusion_err};

use crate::change_cache::ChangeCache;
use crate::own_rows::OwnRows;
use crate::resources::Resources;
use crate::scan_input::ScanInput;
use crate::scan_log::ScanLog;
use crate::source::PinnedSource;

/// What plans read.
#[derive(Clone)]
pub struct Context {
    pub resources: Resources,
    pub sources: HashMap<Source, PinnedSource>,
    /// What is read in place of a source.
    pub scan_inputs: HashMap<Source, ScanInput>,
    pub changes: Arc<ChangeCache>,
    pub metrics: Arc<Metrics>,
    pub scan_log: ScanLog,
    /// A plan gives up with [`ReachesTooFar`] if more rows than this follow from its change.
    pub most_rows_reached: usize,
    /// None if keys are not to be looked up in indexes.
    pub index_use: Option<Arc<IndexUse>>,
    /// None unless the plan is the change of a table that it may read.
    pub own_rows: Option<OwnRows>,
    pub clock: Clock,
}

impl Context {
    pub fn with_clock_set(&self, rel: &Rel) -> Rel {
        let mut time = |part: &Scalar| {
            let Scalar::Clock(moment) = part else { return None };
            let micros = self.clock.at(*moment).timestamp_micros();
            Some(Scalar::Literal(ScalarValue::TimestampMicrosecond(Some(micros), Some(UTC.into()))))
        };
        rel.transform(&mut |rel| {
            if !rel.scalars().into_iter().any(Scalar::reads_clock) {
                return rel;
            }
            rel.map_scalars(&mut |scalar| scalar.replace(&mut time).fold())
        })
    }

    pub(crate) fn source(&self, source: &Source) -> Result<&PinnedSource> {
        self.sources
            .get(source)
            .ok_or_else(|| internal_datafusion_err!("{source:?} was not pinned"))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the change reaches too many rows")]
pub struct ReachesTooFar;

/// The times that `current_timestamp` stands for.
#[derive(Clone, Copy)]
pub struct Clock {
    pub last_refresh: DateTime<Utc>,
    pub now: DateTime<Utc>,
}

impl Clock {
    fn at(self, moment: Moment) -> DateTime<Utc> {
        match moment {
            Moment::Before => self.last_refresh,
            Moment::After => self.now,
        }
    }
}
