//! Time zones. Every kernel and every translation works in UTC, so in a session with another zone,
//! each call that depends on it is rewritten once its query is bound:
//!
//! ```text
//! hour(t)                   ⇒  hour(_to_local(t, 'Europe/Paris'))
//! CAST(day AS TIMESTAMP)    ⇒  _from_local(CAST(day AS TIMESTAMP), 'Europe/Paris')
//! ```
//!
//! The zone is thus a constant in just those parts of a plan that depend on it, and so in their
//! fingerprints. Until then, such calls must not be folded, so their arguments are *held*.

use arrow::datatypes::DataType::{self, *};
use atoll_types::datetime::Zone;
use recursive::recursive;

use crate::bind::bind_definition;
use crate::functions::pattern_names_zone;
use crate::text::calendar::DAY;
use crate::types::{self, STRING, TIMESTAMP_NTZ, holds_instant, is_datetime, parts_of};
use crate::{Call, Op, Result, Scalar, Session, SqlError, apply, holds_variant};

const HELD: &str = "_held";

impl Session {
    /// Folds what does not depend on the zone, and leaves the rest to [`Self::localize`].
    pub fn fold(&self, scalar: &Scalar) -> Scalar {
        if self.time_zone == Zone::UTC { scalar.fold() } else { hold(scalar).fold() }
    }

    /// An instant that nothing takes for a constant, and so compares with a date in UTC.
    pub(crate) fn held_if_instant(&self, scalar: Scalar) -> Scalar {
        let is_at_risk = self.time_zone != Zone::UTC
            && is_instant(&scalar.data_type())
            && scalar.as_column().is_none();
        if is_at_risk { held(scalar) } else { scalar }
    }

    /// The expression, which is meant in this session's zone, as one that is meant in UTC. It must
    /// not have been through this before.
    pub fn localize(&self, scalar: &Scalar) -> Result<Scalar> {
        if self.time_zone == Zone::UTC {
            return Ok(scalar.clone());
        }
        Ok(Localizer(self.time_zone).rewrite(scalar)?.fold())
    }

    /// Turns a TIMESTAMP_NTZ into the TIMESTAMP that reads the same in UTC, or the reverse.
    pub fn relabel(&self, value: Scalar, to: &DataType) -> Result<Scalar> {
        let is_between = [value.data_type(), to.clone()].contains(&TIMESTAMP_NTZ);
        if self.time_zone == Zone::UTC || !is_between || value.data_type() == *to {
            return Ok(value.cast(to));
        }
        apply("_relabel", vec![value])
    }
}

/// The zone, if this is the clock as a zone's clocks show it.
pub fn zone_of_clock(scalar: &Scalar) -> Option<Zone> {
    match scalar.args() {
        _ if matches!(scalar, Scalar::Clock(_)) => Some(Zone::UTC),
        [Scalar::Clock(_), zone] if scalar.function_name() == Some("_to_local") => {
            Zone::parse(&zone.constant_str()?)
        }
        _ => None,
    }
}

fn held(scalar: Scalar) -> Scalar {
    if scalar.function_name() == Some(HELD) {
        return scalar;
    }
    apply(HELD, vec![scalar]).expect("it takes any value")
}

#[recursive]
fn hold(scalar: &Scalar) -> Scalar {
    let Scalar::Call(call) = scalar else { return scalar.clone() };
    let mut args: Vec<_> = call.args.iter().map(hold).collect();
    let is_timed = |data_type: &DataType| holds_instant(data_type) || holds_variant(data_type);
    let may_depend =
        matches!(call.op, Op::Cast | Op::TryCast | Op::Add | Op::Subtract | Op::Function(_))
            && scalar.function_name() != Some(HELD)
            && (is_timed(&call.data_type) || args.iter().any(|arg| is_timed(&arg.data_type())));
    if let Some(first) = args.first_mut().filter(|_| may_depend) {
        *first = held(first.clone());
    }
    Scalar::call(call.op, args, call.data_type.clone())
}

fn is_instant(data_type: &DataType) -> bool {
    matches!(data_type, Timestamp(_, Some(_)))
}

/// Whether a cast reads or makes a TIMESTAMP's date and time, at any depth.
#[recursive]
fn casts_by_zone(from: &DataType, to: &DataType) -> bool {
    let is_on_the_wall = |data_type: &DataType| is_datetime(data_type) || *data_type == STRING;
    match (from, to) {
        _ if from == to => false,
        (_, &STRING) => holds_instant(from),
        _ if from.is_nested() => {
            parts_of(from).into_iter().zip(parts_of(to)).any(|(from, to)| casts_by_zone(from, to))
        }
        _ => (is_instant(from) || is_instant(to)) && is_on_the_wall(from) && is_on_the_wall(to),
    }
}

#[derive(Clone, Copy)]
struct Localizer(Zone);

impl Localizer {
    #[recursive]
    fn rewrite(self, scalar: &Scalar) -> Result<Scalar> {
        let Scalar::Call(call) = scalar else { return Ok(scalar.clone()) };
        let mut args = call.args.iter().map(|arg| self.rewrite(arg)).collect::<Result<Vec<_>>>()?;
        if scalar.function_name() == Some(HELD) {
            return Ok(args.remove(0));
        }
        let is_of_instant = args.first().is_some_and(|first| is_instant(&first.data_type()));
        match call.op {
            Op::Cast | Op::TryCast if casts_by_zone(&args[0].data_type(), &call.data_type) => {
                self.cast(call, args.remove(0))
            }
            Op::Add | Op::Subtract if is_of_instant => self.arithmetic(call.op, &args[0], &args[1]),
            Op::Function(function) => self.function(function.name(), call, args),
            _ => Ok(with(call, args)),
        }
    }

    fn name(self) -> Scalar {
        Scalar::string(self.0.to_string())
    }

    fn local(self, instant: &Scalar) -> Result<Scalar> {
        apply("_to_local", vec![instant.clone(), self.name()])
    }

    /// A time that was shown twice gets the offset of `near`, or else the earlier one.
    fn instant(self, local: Scalar, near: Option<&Scalar>) -> Result<Scalar> {
        apply("_from_local", [local, self.name()].into_iter().chain(near.cloned()).collect())
    }

    fn refuse(self, what: &str) -> SqlError {
        SqlError::new(format!("in the time zone {}, {what} is not supported", self.0))
    }

    fn cast(self, call: &Call, value: Scalar) -> Result<Scalar> {
        let in_utc = with(call, vec![value.clone()]);
        match value.data_type() {
            from if from.is_nested() => {
                let [from, to] = [&from, &call.data_type].map(types::name);
                Err(self.refuse(&format!("a cast of {from} to {to}")).with_help("cast its parts"))
            }
            Timestamp(_, Some(_)) => Ok(with(call, vec![self.local(&value)?])),
            STRING => self.unless(apply("_names_zone", vec![value])?, in_utc),
            _ => self.instant(in_utc, None),
        }
    }

    /// A time that was read from a text, which is already an instant if the text named its zone.
    fn unless(self, names_zone: Scalar, read: Scalar) -> Result<Scalar> {
        Ok(names_zone.choose(read.clone(), self.instant(read, None)?))
    }

    /// Months and whole days move the date on the wall, and the rest of an interval is elapsed time.
    fn arithmetic(self, op: Op, start: &Scalar, operand: &Scalar) -> Result<Scalar> {
        let moved = |time: Scalar, by: Scalar| Scalar::call(op, vec![time, by], types::timestamp());
        let on_the_wall = |by: Scalar| self.instant(moved(self.local(start)?, by), Some(start));
        let of_length = |sql| bind_definition(sql, std::slice::from_ref(operand));
        match (operand.data_type(), operand.constant_int()) {
            (Timestamp(..), _) => Ok(Scalar::call(
                op,
                vec![self.local(start)?, self.local(operand)?],
                types::DAY_TIME,
            )),
            (Duration(_), Some(micros)) if micros.unsigned_abs() < DAY as u64 => {
                Ok(moved(start.clone(), operand.clone()))
            }
            (Duration(_), length) if length.is_none_or(|micros| micros % DAY != 0) => {
                let rest = of_length("_day_time(_length($1) % 86400000000)")?;
                let days = of_length("_day_time(_length($1) - _length($1) % 86400000000)")?;
                Ok(moved(on_the_wall(days)?, rest))
            }
            _ => on_the_wall(operand.clone()),
        }
    }

    fn function(self, name: &str, call: &Call, mut args: Vec<Scalar>) -> Result<Scalar> {
        let is_at = |at: usize| args.get(at).is_some_and(|arg| is_instant(&arg.data_type()));
        let with_local = |places: &[usize]| {
            let local = |(at, arg): (usize, &Scalar)| {
                if places.contains(&at) { self.local(arg) } else { Ok(arg.clone()) }
            };
            Ok(with(call, args.iter().enumerate().map(local).collect::<Result<_>>()?))
        };
        let constant = |at: usize| args.get(at).and_then(Scalar::constant_str);
        match name {
            "hour" | "minute" | "second" | "_seconds" if is_at(0) => with_local(&[0]),
            "_timestampdiff" => with_local(&[1, 2]),
            "date_trunc" => {
                let is_of_days = |unit: String| !["minute", "hour", "day", "dd"].contains(&&*unit);
                let is_long = constant(0).map(|unit| unit.to_lowercase()).is_some_and(is_of_days);
                let is_short =
                    constant(0).is_some_and(|unit| unit.to_lowercase().ends_with("second"));
                if is_short {
                    return Ok(with(call, args));
                }
                self.instant(with_local(&[1])?, Some(&args[1]).filter(|_| !is_long))
            }
            "_timestampadd" if is_at(2) => {
                let unit = constant(0).unwrap_or_default();
                // These are time that passes, whatever the clocks show.
                if unit.ends_with("second") || unit == "minute" || unit == "hour" {
                    return Ok(with(call, args));
                }
                let unit = if unit == "quarter" { "3 MONTH".into() } else { format!("1 {unit}") };
                let length = bind_definition(&format!("$2 * INTERVAL {unit}"), &args)?;
                self.arithmetic(Op::Add, &args[2], &length)
            }
            "months_between" => {
                // Two dates are as far apart in every zone.
                let as_date = |arg: &Scalar| {
                    let cast = arg
                        .args()
                        .first()
                        .filter(|_| arg.function_name() == Some("_from_local"))?;
                    (cast.args().first()?.data_type() == Date32).then(|| cast.clone())
                };
                if let (Some(end), Some(start)) = (as_date(&args[0]), as_date(&args[1])) {
                    return Ok(with(
                        call,
                        [end, start].into_iter().chain(args.drain(2..)).collect(),
                    ));
                }
                args.insert(0, self.name());
                apply("_zoned_months_between", args)
            }
            "date_format" if constant(1).is_some_and(|text| !pattern_names_zone(&text)) => {
                with_local(&[0])
            }
            "date_format" => apply("_zoned_date_format", [args, vec![self.name()]].concat()),
            "to_timestamp" | "try_to_timestamp" => match constant(1) {
                Some(text) if !pattern_names_zone(&text) => self.instant(with(call, args), None),
                Some(text) if !text.contains('[') => Ok(with(call, args)),
                _ => self.unless(apply("_reads_zone", args.clone())?, with(call, args)),
            },
            "make_timestamp" | "try_make_timestamp" if args.len() == 6 => {
                Ok(with(call, [args, vec![self.name()]].concat()))
            }
            "sequence" if is_at(0) => {
                let step = args.get(2).filter(|step| step.data_type() == types::DAY_TIME);
                match step.map_or(Some(DAY), Scalar::constant_int) {
                    Some(micros) if micros.unsigned_abs() < DAY as u64 => Ok(with(call, args)),
                    Some(micros) if micros % DAY == 0 => bind_definition(
                        "transform($1, t -> _from_local(t, $2, $3))",
                        &[with_local(&[0, 1])?, self.name(), args[0].clone()],
                    ),
                    _ => Err(self.refuse(
                        "a `sequence` whose step is neither whole days nor a constant under a day",
                    )),
                }
            }
            "from_json" | "from_csv" if holds_instant(&call.data_type) => {
                self.with_option(name, args, 2)
            }
            "to_json" | "to_csv"
                if holds_instant(&args[0].data_type()) || holds_variant(&args[0].data_type()) =>
            {
                self.with_option(name, args, 1)
            }
            "_variant_get" | "_try_variant_get"
                if types::contains(&call.data_type, |part| {
                    is_datetime(part) || *part == STRING
                }) =>
            {
                args[3] = self.name();
                Ok(with(call, args))
            }
            _ => Ok(with(call, args)),
        }
    }

    /// The call with the option `timeZone`, unless it has one. Its options are the argument `at`.
    fn with_option(self, function: &str, mut args: Vec<Scalar>, at: usize) -> Result<Scalar> {
        let mut options = apply("map", vec![Scalar::string("timeZone"), self.name()])?;
        if let Some(own) = args.drain(at..).next() {
            options = apply("_map_overlay", vec![options, own])?;
        }
        args.push(options);
        apply(function, args)
    }
}

fn with(call: &Call, args: Vec<Scalar>) -> Scalar {
    Scalar::call(call.op, args, call.data_type.clone())
}
