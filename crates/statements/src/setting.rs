//! `SET TIME ZONE`, the one setting that a statement can change.

use atoll_ir::SqlError;
use atoll_types::datetime::Zone;
use sqlparser::tokenizer::Token;

use crate::Result;
use crate::words::Words;

/// Spark's name for it.
pub const TIME_ZONE_SETTING: &str = "spark.sql.session.timeZone";

/// Parses what follows `SET`. None stands for the project's own zone.
pub(crate) fn time_zone(words: &mut Words) -> Result<Option<Zone>> {
    if !words.take("TIME ZONE") && !words.take("TIMEZONE") {
        let (span, name) = (words.span(), words.setting()?);
        if !name.eq_ignore_ascii_case(TIME_ZONE_SETTING) {
            let error = SqlError::new(format!("the setting `{name}` is not supported")).at(span);
            return Err(error
                .with_help("only TIME ZONE can be set; variables go under [vars] in atoll.toml"));
        }
    }
    words.symbol(Token::Eq);
    if words.take("LOCAL") {
        return Ok(None);
    }
    // After `=`, Spark takes the rest of the statement as it is.
    let (span, mut name) = (words.span(), words.string().unwrap_or_default());
    while !words.at_end() {
        name += &words.next_token().to_string();
    }
    atoll_scalar::time_zone_named(&name).map(Some).map_err(|error| error.at(span))
}
