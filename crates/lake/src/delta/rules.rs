//! What a table asks of each row that is written to it, in Spark SQL, which this crate cannot run.

use serde_json::Value as Json;

use super::actions::Metadata;

#[derive(Default)]
#[non_exhaustive]
pub struct Rules {
    /// The name of each CHECK constraint or invariant, and the condition that must be true.
    pub checks: Vec<(String, String)>,
    /// The name of each generated column, and the expression that it must equal.
    pub generated: Vec<(String, String)>,
}

impl Rules {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        let constraints = metadata.configuration.iter().filter_map(|(key, condition)| {
            Some((key.strip_prefix("delta.constraints.")?.to_owned(), condition.clone()))
        });
        let mut rules = Self { checks: constraints.collect(), generated: Vec::new() };
        if [INVARIANT, GENERATED].iter().any(|key| metadata.schema_string.contains(key)) {
            rules.add_those_in(&serde_json::from_str(&metadata.schema_string).unwrap_or_default());
        }
        rules
    }

    fn add_those_in(&mut self, structure: &Json) {
        for field in structure["fields"].as_array().into_iter().flatten() {
            let name = field["name"].as_str().unwrap_or_default();
            let text = |key: &str| field["metadata"][key].as_str();
            self.generated.extend(text(GENERATED).map(|sql| (name.into(), sql.into())));
            if let Some(invariant) = text(INVARIANT) {
                // One that cannot be read is met by no row.
                let invariant: Json = serde_json::from_str(invariant).unwrap_or_default();
                let condition = invariant["expression"]["expression"].as_str().unwrap_or("false");
                self.checks.push((name.into(), condition.into()));
            }
            self.add_those_in(&field["type"]);
        }
    }
}

const INVARIANT: &str = "delta.invariants";
const GENERATED: &str = "delta.generationExpression";
