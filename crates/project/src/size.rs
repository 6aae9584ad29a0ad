//! Sizes as users write them.

/// Units are powers of 1,024, as in Spark's settings.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    const FORM: &str = "write it as a number and a unit, such as 512MB or 2GB";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = match unit.trim().to_lowercase().trim_end_matches("ib").trim_end_matches('b') {
        "" => 0,
        "k" => 1,
        "m" => 2,
        "g" => 3,
        "t" => 4,
        _ => return Err(FORM),
    };
    let bytes = number.trim().parse::<f64>().map_err(|_| FORM)? * 1024f64.powi(power);
    if bytes >= 0.0 { Ok(bytes as u64) } else { Err(FORM) }
}
