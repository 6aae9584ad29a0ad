//! Numbers and names as people read them.

use atoll_engine::Strategy;
use indicatif::HumanCount;

pub(crate) fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

/// `1 file`, `2 files`
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub(crate) fn bytes(number: u64) -> String {
    let power = (number.max(1).ilog2() / 10).min(4);
    let unit = ["B", "KB", "MB", "GB", "TB"][power as usize];
    let value = number as f64 / 1024f64.powi(power as i32);
    format!("{value:.*} {unit}", usize::from(power > 0 && value < 10.0))
}

pub(crate) fn seconds(seconds: f64) -> String {
    format!("{seconds:.*}s", if seconds < 0.0995 { 3 } else { 2 })
}

/// A stretch of time, in its largest whole unit.
pub(crate) fn age(seconds: f64) -> String {
    let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "m")];
    let (length, unit) =
        units.into_iter().find(|&(length, _)| seconds >= length).unwrap_or((1.0, "s"));
    format!("{}{unit}", (seconds / length) as u64)
}

/// `3.2×`, `41×`
pub(crate) fn times(ratio: f64) -> String {
    format!("{ratio:.*}×", if ratio < 0.995 { 2 } else { usize::from(ratio < 9.95) })
}

/// The strategy that a refresh took; none if there was nothing to do.
pub(crate) fn strategy(strategy: Option<Strategy>) -> &'static str {
    match strategy {
        Some(Strategy::Auto) => "auto",
        Some(Strategy::Incremental) => "incremental",
        Some(Strategy::Full) => "full",
        None => "unchanged",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_to_what_matters() {
        assert_eq!([0, 912, 1536, 40 << 20].map(bytes), ["0 B", "912 B", "1.5 KB", "40 MB"]);
        assert_eq!([0.004, 0.5, 12.0].map(seconds), ["0.004s", "0.50s", "12.00s"]);
        assert_eq!([-3.0, 59.9, 7300.0, 200_000.0].map(age), ["0s", "59s", "2h", "2d"]);
        assert_eq!([0.456, 3.21, 41.4].map(times), ["0.46×", "3.2×", "41×"]);
    }
}
