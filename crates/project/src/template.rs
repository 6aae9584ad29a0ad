//! Model files are Jinja templates, in which `${name}` is short for `{{ var("name") }}`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use atoll_ir::SqlError;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};
use regex::{Captures, Regex};

use crate::Problem;

pub(crate) type Vars = BTreeMap<String, Value>;

/// A parameter, or a stretch of Jinja, within which `${…}` means nothing.
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    let raw = r"\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}";
    Regex::new(&format!(
        r"(?s){raw}|\{{#.*?#\}}|\{{%.*?%\}}|\{{\{{.*?\}}\}}|\$\{{([A-Za-z_][A-Za-z0-9_.-]*)\}}"
    ))
    .expect("the pattern is valid")
});

pub(crate) fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#", "${"].iter().any(|opening| text.contains(opening))
}

pub(crate) fn render(text: &str, path: &str, vars: &Arc<Vars>) -> Result<String, Problem> {
    let placed = |error, range| Problem::in_bytes(error, path, text, range);
    if let Some(name) = PARAMETER
        .captures_iter(text)
        .filter_map(|found| found.get(1))
        .find(|name| !vars.contains_key(name.as_str()))
    {
        return Err(placed(undefined(name.as_str(), vars), name.range()));
    }
    // Going through `var` means that a value is never itself taken for a template.
    let source: Cow<str> = PARAMETER.replace_all(text, |found: &Captures| match found.get(1) {
        Some(name) => format!(r#"{{{{ var("{}") }}}}"#, name.as_str()),
        None => found[0].to_owned(),
    });

    let mut jinja = Environment::new();
    jinja.set_debug(true);
    jinja.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    let vars = vars.clone();
    jinja.add_function("var", move |name: &str, default: Option<Value>| {
        vars.get(name).cloned().or(default).ok_or_else(|| {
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
