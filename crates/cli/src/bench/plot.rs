//! Draws the sweep as an SVG: a panel for each kind of change, with both axes logarithmic.

use std::ops::Range;

use atoll_engine::Strategy;
use itertools::Itertools;

use super::results::{Curve, Results, Sweep, break_even, crossing};

const PANEL_WIDTH: f64 = 440.0;
const PANEL_GAP: f64 = 28.0;
const LEFT: f64 = 72.0;
const TOP: f64 = 92.0;
const BOTTOM: f64 = 412.0;
const HEIGHT: f64 = 470.0;
const LEGEND_WIDTH: f64 = 190.0;
const LONGEST_LABEL: usize = 22;

const INK: &str = "#1f2328";
const FAINT: &str = "#6e7781";
/// Told apart with any kind of colour vision. Further models are drawn grey.
const COLOURS: [&str; 8] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a5195", "#8c8c00"];

/// Maps values to pixels.
struct Axis {
    values: Range<f64>,
    pixels: Range<f64>,
}

impl Axis {
    /// Covers the values, with a margin on each side.
    fn over(values: impl Iterator<Item = f64>, pixels: Range<f64>) -> Self {
        let (low, high) = values.minmax().into_option().unwrap_or((1.0, 1.0));
        Self { values: low / 1.4..high * 1.4, pixels }
    }

    fn at(&self, value: f64) -> f64 {
        let share = (value / self.values.start).ln() / (self.values.end / self.values.start).ln();
        let pixel = self.pixels.start + share * (self.pixels.end - self.pixels.start);
        (pixel * 10.0).round() / 10.0
    }
}

pub(super) fn svg(results: &Results) -> String {
    let (sweeps, models) = (results.sweeps(), results.models());
    let legend_left = LEFT + sweeps.len() as f64 * (PANEL_WIDTH + PANEL_GAP);
    let width = legend_left + LEGEND_WIDTH;
    let ratios = results.cases.iter().filter_map(|case| case.speed_up());
    let y = Axis::over(ratios.chain([0.7, 2.0]), BOTTOM..TOP);

    let mut parts = vec![
        format!(r##"<rect width="{width}" height="{HEIGHT}" fill="#fff"/>"##),
        text(
            LEFT,
            30.0,
            r#"font-size="17" font-weight="600""#,
            "Incremental refresh against a full one",
        ),
        text(LEFT, 50.0, &format!(r#"fill="{FAINT}""#), &results.title),
        text(
            -(TOP + BOTTOM) / 2.0,
            22.0,
            r#"transform="rotate(-90)" text-anchor="middle""#,
            "times faster than full",
        ),
    ];
    for ratio in ticks(&y) {
        parts.push(text(
            LEFT - 8.0,
            y.at(ratio) + 4.0,
            r#"text-anchor="end""#,
            &format!("{ratio}×"),
        ));
    }
    for (index, sweep) in sweeps.iter().enumerate() {
        let left = LEFT + index as f64 * (PANEL_WIDTH + PANEL_GAP);
        let x = Axis::over(sweep.sizes().into_iter(), left..left + PANEL_WIDTH);
        parts.extend(frame(sweep, &x, &y).into_iter().chain(curves(sweep, &models, &x, &y)));
    }
    parts.extend(legend(&models, legend_left));
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{HEIGHT}\" viewBox=\"0 0 {width} {HEIGHT}\" \
         font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" fill=\"{INK}\">\n{}\n</svg>\n",
        parts.join("\n")
    )
}

/// 1, 2, 5, 10 and so on, within the axis.
fn ticks(axis: &Axis) -> Vec<f64> {
    let scaled = |power: i32, step: f64| {
        if power < 0 { step / 10f64.powi(-power) } else { step * 10f64.powi(power) }
    };
    let all = (-3..6).flat_map(|power| [1.0, 2.0, 5.0].map(|step| scaled(power, step)));
    all.filter(|value| axis.values.contains(value)).collect()
}

fn frame(sweep: &Sweep, x: &Axis, y: &Axis) -> Vec<String> {
    let (left, right, level) = (x.pixels.start, x.pixels.end, y.at(1.0));
    let mut parts = vec![
        format!(
            r##"<rect x="{left}" y="{level}" width="{PANEL_WIDTH}" height="{}" fill="#fbefee"/>"##,
            BOTTOM - level
        ),
        text(left, TOP - 10.0, r#"font-size="14" font-weight="600""#, sweep.change.title()),
        text(
            right,
            TOP - 10.0,
            r#"text-anchor="end""#,
            &format!("break-even: {}", crossing(&sweep.mean())),
        ),
        text((left + right) / 2.0, BOTTOM + 40.0, r#"text-anchor="middle""#, "size of the change"),
        text(left + 6.0, BOTTOM - 6.0, r##"fill="#a4403a""##, "full is faster"),
    ];
    for ratio in ticks(y) {
        let style = if ratio == 1.0 { r##"stroke="#a4403a""## } else { r##"stroke="#e3e6ea""## };
        parts.push(line(&[(left, y.at(ratio)), (right, y.at(ratio))], style));
    }
    let mut labelled = f64::MIN;
    for size in sweep.sizes() {
        parts.push(line(
            &[(x.at(size), BOTTOM), (x.at(size), BOTTOM + 4.0)],
            &format!(r#"stroke="{FAINT}""#),
        ));
        if x.at(size) - labelled >= 25.0 {
            labelled = x.at(size);
            parts.push(text(
                labelled,
                BOTTOM + 18.0,
                r#"text-anchor="middle" font-size="11""#,
                &format!("{size}%"),
            ));
        }
    }
    parts.push(line(&[(left, BOTTOM), (right, BOTTOM)], &format!(r#"stroke="{FAINT}""#)));
    if let Some(size) = break_even(&sweep.mean()) {
        let style = format!(r#"stroke="{INK}" stroke-dasharray="3 4""#);
        parts.push(line(&[(x.at(size), TOP), (x.at(size), BOTTOM)], &style));
    }
    parts
}

fn curves(sweep: &Sweep, models: &[&str], x: &Axis, y: &Axis) -> Vec<String> {
    let points = |curve: Curve| {
        curve.into_iter().map(|(size, ratio)| (x.at(size), y.at(ratio))).collect_vec()
    };
    let mut parts = Vec::new();
    for (index, model) in models.iter().enumerate() {
        parts.push(line(&points(sweep.curve(model)), &thin(colour(index))));
        parts.extend(sweep.of(model).into_iter().filter_map(|case| {
            Some(dot(x.at(case.percent), y.at(case.speed_up()?), colour(index), case.auto_chose))
        }));
    }
    parts.push(line(&points(sweep.mean()), &bold()));
    parts
}

fn legend(models: &[&str], left: f64) -> Vec<String> {
    let mut parts = Vec::new();
    let mut row = |label: &str, key: &dyn Fn(f64) -> String| {
        let y = TOP + 8.0 + 11.0 * parts.len() as f64;
        let ellipsis = if label.chars().count() > LONGEST_LABEL { "…" } else { "" };
        let label = label.chars().take(LONGEST_LABEL).chain(ellipsis.chars()).collect::<String>();
        parts.extend([key(y), text(left + 28.0, y + 4.0, "", &label)]);
    };
    let stroke = |style: String| move |y| line(&[(left, y), (left + 20.0, y)], &style);
    row("geometric mean", &stroke(bold()));
    for (index, model) in models.iter().enumerate().take(COLOURS.len() + 1) {
        row(
            if index < COLOURS.len() { model } else { "other models" },
            &stroke(thin(colour(index))),
        );
    }
    row("", &|_| String::new());
    row("auto chose incremental", &|y| dot(left + 10.0, y, FAINT, Strategy::Incremental));
    row("auto chose full", &|y| dot(left + 10.0, y, FAINT, Strategy::Full));
    parts
}

fn colour(model: usize) -> &'static str {
    COLOURS.get(model).unwrap_or(&"#afb8c1")
}

fn thin(colour: &str) -> String {
    format!(r#"stroke="{colour}" stroke-width="1.3""#)
}

fn bold() -> String {
    format!(r#"stroke="{INK}" stroke-width="3" stroke-linejoin="round""#)
}

fn line(points: &[(f64, f64)], style: &str) -> String {
    format!(
        r#"<polyline points="{}" fill="none" {style}/>"#,
        points.iter().map(|(x, y)| format!("{x},{y}")).join(" ")
    )
}

fn dot(x: f64, y: f64, colour: &str, chosen: Strategy) -> String {
    let fill = if chosen == Strategy::Full { "#fff" } else { colour };
    format!(r#"<circle cx="{x}" cy="{y}" r="3" fill="{fill}" {}/>"#, thin(colour))
}

fn text(x: f64, y: f64, style: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;").replace(char::is_control, " ");
    format!(r#"<text x="{x}" y="{y}" {style}>{content}</text>"#)
}
