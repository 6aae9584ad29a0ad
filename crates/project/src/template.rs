//! Model files are Jinja templates, in which `${name}` is short for `{{ var("name") }}`, and
//! `SET name = value` sets a variable for the rest of the file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use atoll_ir::SqlError;
use itertools::Itertools;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};
use regex::{Captures, Regex};

use crate::Problem;

pub(crate) type Vars = BTreeMap<String, Value>;

const NAME: &str = "[A-Za-z_][A-Za-z0-9_.-]*";

/// A parameter, or a stretch of Jinja or a line of comment, within which `${…}` means nothing.
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    let raw = r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}";
    let jinja = r"\{#.*?#\}|\{%.*?%\}|\{\{.*?\}\}";
    pattern(&format!(r"(?ms){raw}|{jinja}|^[ \t]*--[^\n]*|\$\{{({NAME})\}}"))
});

/// A statement that starts with `SET`, up to its value; the name; and the value.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?:\A|;|^-- COMMAND -+)(?:\s|--[^\n]*\n)*";
    let value = r#"(?:'[^'\n]*'|"[^"\n]*"|[^;\n])*"#;
    pattern(&format!(r"(?im)({start}SET\s+({NAME})\s*=[ \t]*)({value})"))
});

/// A line of a notebook's cell that is in another language.
static MAGIC: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^-- MAGIC\b.*"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub(crate) fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#", "${"].iter().any(|opening| text.contains(opening))
}

/// Fills in the `${…}` of a setting, which is no template otherwise.
pub(crate) fn fill(text: &str, vars: &Vars) -> Result<String, SqlError> {
    let mut parts = text.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) =
            part.split_once('}').ok_or_else(|| SqlError::new("`${` is never closed"))?;
        filled += &format!("{}{rest}", vars.get(name).ok_or_else(|| undefined(name, vars))?);
    }
    Ok(filled)
}

pub(crate) fn render(text: &str, path: &str, vars: &Arc<Vars>) -> Result<String, Problem> {
    let text = MAGIC.replace_all(text, "--");
    let assigned = ASSIGNMENT.captures_iter(&text).map(|found| found[2].to_owned()).collect_vec();
    if let Some(name) =
        PARAMETER.captures_iter(&text).filter_map(|found| found.get(1)).find(|name| {
            !vars.contains_key(name.as_str()) && !assigned.iter().any(|own| own == name.as_str())
        })
    {
        return Err(Problem::in_bytes(undefined(name.as_str(), vars), path, &text, name.range()));
    }
    let source = ASSIGNMENT.replace_all(&text, r#"$1{% filter assign("$2") %}$3{% endfilter %}"#);
    // Going through `var` means that a value is never itself taken for a template.
    let source: Cow<str> = PARAMETER.replace_all(&source, |found: &Captures| match found.get(1) {
        Some(name) => format!(r#"{{{{ var("{}") }}}}"#, name.as_str()),
        None => found[0].to_owned(),
    });

    let mut jinja = Environment::new();
    jinja.set_debug(true);
    jinja.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    let own = Arc::new(Mutex::new(Vars::new()));
    let (vars, assigned) = (vars.clone(), own.clone());
    jinja.add_filter("assign", move |written: String, name: String| {
        let value = written.split(" --").next().filter(|_| !written.ends_with(['\'', '"']));
        let value = value.unwrap_or(&written).trim_end().into();
        assigned.lock().unwrap_or_else(PoisonError::into_inner).insert(name, value);
        written
    });
    jinja.add_function("var", move |name: &str, default: Option<Value>| {
        let own = own.lock().unwrap_or_else(PoisonError::into_inner);
        own.get(name).or(vars.get(name)).cloned().or(default).ok_or_else(|| {
            Error::new(ErrorKind::UndefinedError, "no such variable")
                .with_source(undefined(name, &vars))
        })
    });
    jinja.render_str(&source, ()).map_err(|error| {
        let ours = std::error::Error::source(&error)
            .and_then(|cause| cause.downcast_ref::<SqlError>())
            .cloned();
        let mistake = ours.unwrap_or_else(|| {
            let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
            SqlError::new(format!("{} in the template{detail}", error.kind()))
        });
        Problem::in_bytes(mistake, path, &source, error.range().unwrap_or_default())
    })
}

fn undefined(name: &str, vars: &Vars) -> SqlError {
    SqlError::new(format!("the variable `{name}` is not set"))
        .with_help(format!("set it under [vars] in atoll.toml, or pass --var {name}=…"))
        .suggesting(name, vars.keys())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(text: &str) -> Result<String, String> {
        let vars = [("region", "emea"), ("list", "a,b"), ("odd", "{{ 1 }} ${region}")];
        let vars = Arc::new(
            vars.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect(),
        );
        render(text, "m.sql", &vars).map_err(|problem| problem.to_string())
    }

    #[test]
    fn fills_in_both_spellings() {
        let text = "${region} {% for x in var('list').split(',') %}{{ x.upper() }}{% endfor %} {{ var('no', 7) }}";
        assert_eq!(rendered(text).unwrap(), "emea AB 7");
    }

    #[test]
    fn values_and_raw_blocks_stay_text() {
        assert_eq!(
            rendered("${odd} {% raw %}${no} {{{% endraw %}").unwrap(),
            "{{ 1 }} ${region} ${no} {{"
        );
    }

    #[test]
    fn set_holds_from_there_on_and_only_as_a_statement() {
        let text =
            "${region};\nSET region = '${region}-2'; -- why\nset a.b=/x -- why\n;${region} ${a.b}";
        assert!(
            rendered(text).unwrap().starts_with("emea;")
                && rendered(text).unwrap().ends_with(";'emea-2' /x")
        );
        assert_eq!(
            rendered("UPDATE t\nSET region = 1 + ${region}").unwrap(),
            "UPDATE t\nSET region = 1 + emea"
        );
    }

    #[test]
    fn comments_and_cells_in_other_languages_need_no_variables() {
        assert_eq!(rendered("-- MAGIC {{ ${a}\n-- ${b}\n${region}").unwrap(), "--\n-- ${b}\nemea");
    }

    #[test]
    fn places_an_unset_variable() {
        for text in ["SELECT\n'${regoin}'", "SELECT\n'{{ var('regoin') }}'"] {
            let shown = rendered(text).unwrap_err();
            assert!(
                shown.contains("m.sql:2:") && shown.contains("did you mean `region`?"),
                "{shown}"
            );
        }
    }
}
