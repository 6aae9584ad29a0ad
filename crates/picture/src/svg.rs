//! SVG that needs no script, style sheet or font of its own.

use crate::graph::Node;
use crate::layout::{Layout, Point, Size, lay_out};
use crate::text::{cells, xml};
use crate::{Direction, Graph};

/// A little more than the cell of any common monospaced font at 12 pixels.
const CELL: f64 = 7.3;
const LINE: f64 = 16.0;
const PADDING: Point = Point { x: 10.0, y: 6.0 };
const MARGIN: f64 = 20.0;
const CAPTION: f64 = 32.0;
const INK: &str = "#1d2430";
const EDGE: &str = "#6b7585";

/// The graphs, one below the other. For a page's scripts, each `.node` has its title in
/// `data-name`, and each `.edge` has those of its ends in `data-from` and `data-to`.
pub fn svg(graphs: &[Graph]) -> String {
    let (mut body, mut width, mut height) = (String::new(), 0.0_f64, MARGIN);
    for graph in graphs {
        if !graph.caption.is_empty() {
            body += &format!(
                "<text x=\"{MARGIN}\" y=\"{:.0}\" font-size=\"16\" font-weight=\"bold\">{}</text>\n",
                height + LINE,
                xml(&graph.caption)
            );
            width = width.max(cells(&graph.caption) as f64 * CELL * 16.0 / 12.0);
            height += CAPTION;
        }
        let sizes: Vec<_> = graph.nodes.iter().map(size).collect();
        let layout = arranged(graph, &sizes);
        body += &format!("<g transform=\"translate({MARGIN} {height:.0})\">\n");
        body += &format!(
            "<g fill=\"none\" stroke=\"{EDGE}\" stroke-width=\"1.2\" marker-end=\"url(#arrow)\">\n"
        );
        for (route, (from, to)) in layout.routes.iter().zip(&graph.edges) {
            let (from, to, steps) = (
                xml(&graph.nodes[*from].name),
                xml(&graph.nodes[*to].name),
                path(route, graph.direction),
            );
            body += &format!(
                "<path class=\"edge\" data-from=\"{from}\" data-to=\"{to}\" d=\"{steps}\"/>\n"
            );
        }
        body += "</g>\n";
        body.extend(
            graph
                .nodes
                .iter()
                .zip(&layout.corners)
                .zip(&sizes)
                .map(|((n, at), size)| boxed(n, *at, *size)),
        );
        body += "</g>\n";
        width = width.max(layout.size.x);
        height += layout.size.y + MARGIN;
    }
    let (width, height) = ((width + 2.0 * MARGIN).ceil(), height.ceil());
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\" font-size=\"12\" fill=\"{INK}\">\n\
         <defs><marker id=\"arrow\" viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"6\" markerHeight=\"6\" \
         orient=\"auto\"><path d=\"M0 0L8 4L0 8z\" fill=\"{EDGE}\"/></marker></defs>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#ffffff\"/>\n{body}</svg>\n"
    )
}

fn size(node: &Node) -> Size {
    let widest = node.title.iter().chain(&node.details).map(|line| cells(line)).max().unwrap_or(0);
    let lines = (node.title.len() + node.details.len()).max(1);
    Size {
        x: (widest as f64 * CELL + 2.0 * PADDING.x).ceil(),
        y: lines as f64 * LINE + 2.0 * PADDING.y,
    }
}

/// Layout runs from the top down, so a graph that runs sideways is mirrored before and after.
fn arranged(graph: &Graph, sizes: &[Size]) -> Layout {
    if graph.direction == Direction::TopDown {
        return lay_out(sizes, &graph.edges, Size { x: 20.0, y: 34.0 });
    }
    let mirrored = |points: &[Point]| {
        points.iter().map(|point| Point { x: point.y, y: point.x }).collect::<Vec<_>>()
    };
    let layout = lay_out(&mirrored(sizes), &graph.edges, Size { x: 8.0, y: 48.0 });
    Layout {
        corners: mirrored(&layout.corners),
        routes: layout.routes.iter().map(|route| mirrored(route)).collect(),
        size: mirrored(&[layout.size])[0],
    }
}

/// Curves that leave and reach each point along the graph's direction.
fn path(route: &[Point], direction: Direction) -> String {
    let mut steps = format!("M{:.0} {:.0}", route[0].x, route[0].y);
    for (from, to) in route.iter().zip(&route[1..]).filter(|(from, to)| from != to) {
        let (x, y) = ((from.x + to.x) / 2.0, (from.y + to.y) / 2.0);
        steps += &match direction {
            _ if (from.x - to.x).abs().min((from.y - to.y).abs()) < 0.5 => {
                format!("L{:.0} {:.0}", to.x, to.y)
            }
            Direction::TopDown => {
                format!("C{:.0} {y:.0} {1:.0} {y:.0} {1:.0} {2:.0}", from.x, to.x, to.y)
            }
            Direction::LeftToRight => {
                format!("C{x:.0} {:.0} {x:.0} {2:.0} {1:.0} {2:.0}", from.y, to.x, to.y)
            }
        };
    }
    steps
}

fn boxed(node: &Node, corner: Point, size: Size) -> String {
    let (fill, outline) = node.kind.colours();
    let mut text = format!(
        "<g class=\"node\" data-name=\"{}\">\
         <rect x=\"{:.0}\" y=\"{:.0}\" width=\"{}\" height=\"{}\" rx=\"6\" fill=\"{fill}\" stroke=\"{outline}\"/>",
        xml(&node.name),
        corner.x,
        corner.y,
        size.x,
        size.y
    );
    for (at, line) in node.title.iter().chain(&node.details).enumerate() {
        // SVG drops leading spaces.
        let indent = (line.len() - line.trim_start().len()) as f64 * CELL;
        let (x, y) =
            (corner.x + PADDING.x + indent, corner.y + PADDING.y + 12.0 + at as f64 * LINE);
        let weight = if at < node.title.len() { " font-weight=\"bold\"" } else { "" };
        text +=
            &format!("<text x=\"{x:.0}\" y=\"{y:.0}\"{weight}>{}</text>", xml(line.trim_start()));
    }
    text + "</g>\n"
}
