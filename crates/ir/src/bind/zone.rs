//! Brings a plan that is meant in a session's time zone to one that is meant in UTC.

use arrow::datatypes::DataType;
use atoll_scalar::{Result, Scalar, Session};
use atoll_types::calendar::DAY;
use atoll_types::datetime::Zone;
use datafusion_common::ScalarValue;

use super::unsupported;
use crate::{FrameBound, Node, Rel, Window};

pub(super) fn localize(plan: &Rel, session: &Session) -> Result<Rel> {
    if session.time_zone == Zone::UTC {
        return Ok(plan.clone());
    }
    plan.rebuild(&mut |rel, inputs| match rel.node() {
        Node::Window(window) if counts_on_the_calendar(window, session.time_zone) => {
            Err(unsupported(format!(
                "in the time zone {}, a RANGE of days or months over a TIMESTAMP",
                session.time_zone
            ))
            .with_help("order by its cast to TIMESTAMP_NTZ or DATE, or by its `unix_seconds`"))
        }
        _ => Ok(rel.try_map_scalars(&|scalar| session.localize(scalar))?.with_inputs(inputs)),
    })
}

/// Whether a frame's length in elapsed time depends on the zone.
fn counts_on_the_calendar(window: &Window, zone: Zone) -> bool {
    let is_of_instants = window
        .order
        .first()
        .is_some_and(|key| matches!(key.column.data_type(), DataType::Timestamp(_, Some(_))));
    let depends = |bound: &FrameBound| match bound {
        FrameBound::Preceding(Scalar::Literal(length))
        | FrameBound::Following(Scalar::Literal(length)) => match length {
            ScalarValue::DurationMicrosecond(Some(micros)) => {
                micros.abs() >= DAY && !matches!(zone, Zone::Fixed(_))
            }
            other => matches!(other, ScalarValue::IntervalYearMonth(_)),
        },
        _ => false,
    };
    let mut frames = window.calls.iter().filter_map(|(_, call)| call.frame.as_ref());
    is_of_instants && frames.any(|frame| depends(&frame.start) || depends(&frame.end))
}
