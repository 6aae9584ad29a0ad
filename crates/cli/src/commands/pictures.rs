//! `atoll explain --format svg|dot`

use atoll_ir::{Dialect, parse_query, plan_picture, syntax_picture};
use atoll_picture::Graph;
use atoll_pipeline::{Explained, Finding, Problem, Project};
use clap::ValueEnum;

use crate::args::Shared;
use crate::exit::{Failure, Result};

#[derive(clap::Args)]
pub(super) struct Pictures {
    /// Print text, or a picture
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    /// What a picture shows
    #[arg(
        long,
        value_enum,
        value_name = "PARTS",
        value_delimiter = ',',
        default_value = "plan,delta"
    )]
    show: Vec<Part>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Svg,
    /// For Graphviz
    Dot,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The query's syntax tree
    Syntax,
    /// The plan of each stage
    Plan,
    /// The syntax tree of the weighted delta query
    DeltaSyntax,
    /// The delta plan of each stage
    Delta,
}

impl Pictures {
    /// None if text was asked for.
    pub(super) async fn draw(
        &self,
        findings: &[Finding<Explained>],
        project: &Project,
        shared: &Shared,
    ) -> Result<Option<String>> {
        let write = match self.format {
            Format::Text => return Ok(None),
            _ if shared.json => {
                return Err(Failure::usage(Problem::new(
                    "a picture has no JSON: leave out --json",
                )));
            }
            Format::Svg => atoll_picture::svg,
            Format::Dot => atoll_picture::dot,
        };
        let mut panels = Vec::new();
        for Finding { name, result } in findings {
            let Ok(explained) = result else { continue };
            for part in &self.show {
                match part {
                    Part::Plan => {
                        panels.extend(flows(name, explained).chain(stages(name, explained, false)))
                    }
                    Part::Delta => panels.extend(stages(name, explained, true)),
                    Part::Syntax => {
                        let caption = format!("{name}: syntax tree");
                        panels.extend(
                            project.query_of(name).map(|query| syntax_picture(&caption, query)),
                        );
                    }
                    Part::DeltaSyntax => panels.extend(delta_syntax(name, project).await),
                }
            }
        }
        Ok(Some(write(&panels)))
    }
}

fn flows(name: &str, explained: &Explained) -> impl Iterator<Item = Graph> {
    explained
        .flows
        .iter()
        .map(move |flow| plan_picture(&format!("{name}: flow {}", flow.name), &flow.query.rel))
}

fn stages(name: &str, explained: &Explained, is_delta: bool) -> impl Iterator<Item = Graph> {
    let stages = explained.maintenance.as_ref().map_or(&[][..], |explanation| &explanation.stages);
    stages.iter().zip(1..).filter_map(move |(stage, number)| {
        let (title, plan) = if is_delta {
            ("delta plan", stage.delta_plan.as_ref()?)
        } else {
            ("plan", &stage.plan)
        };
        let which = match (stages.len(), stage.hidden) {
            (1, _) => String::new(),
            (_, true) => format!(" of stage {number} (hidden)"),
            (_, false) => format!(" of stage {number} (the table)"),
        };
        Some(plan_picture(&format!("{name}: {title}{which}"), plan))
    })
}

/// A query that has no delta query gets a panel that says why.
async fn delta_syntax(name: &str, project: &Project) -> Option<Graph> {
    let query = project.query_of(name)?;
    let sql = atoll_service::delta_sql(query, project).await;
    Some(
        match sql.map_err(|failure| failure.error).and_then(|sql| parse_query(&sql, Dialect::Spark))
        {
            Ok(delta) => syntax_picture(&format!("{name}: syntax tree of the delta query"), &delta),
            Err(error) => {
                Graph::new(&format!("{name}: {error}"), atoll_picture::Direction::TopDown)
            }
        },
    )
}
