//! The SQL dialects, and how each quotes names and strings.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::SqlError;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Dialect {
    #[default]
    Spark,
    Hive,
    Trino,
    DuckDb,
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Spark => "spark",
            Self::Hive => "hive",
            Self::Trino => "trino",
            Self::DuckDb => "duckdb",
        })
    }
}

impl FromStr for Dialect {
    type Err = SqlError;

    fn from_str(name: &str) -> Result<Self, SqlError> {
        match name.to_lowercase().as_str() {
            "spark" | "databricks" => Ok(Self::Spark),
            "hive" => Ok(Self::Hive),
            "trino" => Ok(Self::Trino),
            "duckdb" => Ok(Self::DuckDb),
            _ => Err(SqlError::new(format!(
                "unknown dialect `{name}`: the dialects are spark, databricks, hive, trino and duckdb"
            ))),
        }
    }
}

impl TryFrom<String> for Dialect {
    type Error = SqlError;

    fn try_from(name: String) -> Result<Self, SqlError> {
        name.parse()
    }
}

impl Dialect {
    /// Whether it quotes names with backticks and escapes with backslashes.
    pub(crate) fn is_spark_like(self) -> bool {
        matches!(self, Self::Spark | Self::Hive)
    }
}

/// The words that some dialect does not accept as a bare name.
const RESERVED: &str = "all alter analyse analyze and anti any array as asc asof asymmetric at authorization between \
    binary both by case cast check cluster collate collation column columns concurrently constraint create cross cube \
    current_catalog current_date current_path current_role current_schema current_time current_timestamp current_user \
    deallocate default deferrable delete desc describe distinct distribute div do drop else end escape except exclude \
    execute exists explain extract false fetch filter for foreign freeze from full generated glob grant group \
    grouping having ilike in initially inner insert intersect interval into is isnull join json_array json_exists \
    json_object json_query json_table json_value lambda lateral leading left like limit listagg localtime \
    localtimestamp map minus natural normalize not notnull null offset on only or order outer over overlaps partition \
    pivot pivot_longer pivot_wider placing positional prepare primary qualify recursive references regexp returning \
    right rlike rollup select semi session_user set show similar skip some sort struct summarize symmetric table \
    tablesample then time to top trailing trim true try_cast uescape union unique unknown unnest unpack unpivot user \
    using values variadic verbose view when where window with";

/// The name as SQL, in quotes only if it needs them.
pub fn quote_identifier(name: &str, dialect: Dialect) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && !RESERVED.split(' ').any(|word| word.eq_ignore_ascii_case(name)) {
        name.to_owned()
    } else if dialect.is_spark_like() {
        format!("`{}`", name.replace('`', "``"))
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

/// The text as a string literal. It never spans lines, so that indenting a query cannot change it.
pub fn quote_string(text: &str, dialect: Dialect) -> String {
    if dialect.is_spark_like() {
        let mut quoted = String::from("'");
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\\' | '\'' => quoted.extend(['\\', c]),
                '\n' => quoted.push_str("\\n"),
                '\t' => quoted.push_str("\\t"),
                // Spark substitutes `${name}` even within strings.
                '$' if chars.peek() == Some(&'{') => quoted.push_str("\\u0024"),
                c if c.is_control() => quoted.push_str(&format!("\\u{:04X}", c as u32)),
                c => quoted.push(c),
            }
        }
        return quoted + "'";
    }
    let quoted = format!("'{}'", text.replace('\'', "''"));
    if !text.contains(char::is_control) {
        return quoted;
    }
    let spell = |c: char| {
        if c.is_control() { format!("' || chr({}) || '", c as u32) } else { c.to_string() }
    };
    format!("({})", quoted.chars().map(spell).collect::<String>())
}
