//! Layered layout, after Sugiyama: nodes go into layers, each layer is ordered, and then its nodes
//! are spaced.
//!
//! The layout crates that were tried recurse as deeply as the graph, iterate without a bound, and
//! shuffle the branches of a tree. Here nothing recurses, and each step is a fixed number of
//! passes.

mod layers;
mod order;
mod place;

use layers::Layers;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Point {
    pub(crate) x: f64,
    pub(crate) y: f64,
}

pub(crate) type Size = Point;

pub(crate) struct Layout {
    /// The top left of each node.
    pub(crate) corners: Vec<Point>,
    /// The points that each edge passes through.
    pub(crate) routes: Vec<Vec<Point>>,
    pub(crate) size: Size,
}

/// How far apart edges meet a node, if it has the room.
const PORT_SPACING: f64 = 18.0;
/// The straight end of an edge, which holds its arrowhead.
const APPROACH: f64 = 7.0;

/// Edges point down, but for those that close a cycle. `gap` is the room between nodes, and between
/// layers.
pub(crate) fn lay_out(sizes: &[Size], edges: &[(usize, usize)], gap: Size) -> Layout {
    let mut layers = Layers::new(sizes.len(), edges);
    order::untangle(&mut layers);
    let size_of = |slot: usize| sizes.get(slot).copied().unwrap_or_default();
    let widths: Vec<_> = (0..layers.rank.len()).map(|slot| size_of(slot).x).collect();
    let centres = place::centres(&layers, &widths, gap.x);
    if layers.is_upside_down {
        layers.flip();
    }

    // The top and the bottom of each layer. Edges that run far sideways get more room to part from
    // each other.
    let (mut bands, mut top) = (Vec::new(), 0.0);
    for row in &layers.rows {
        let bottom = top + row.iter().map(|slot| size_of(*slot).y).fold(0.0, f64::max);
        let (centres, below) = (&centres, &layers.below);
        let runs = row.iter().flat_map(|slot| {
            below[*slot].iter().map(|next| (centres[*slot] - centres[*next]).abs())
        });
        bands.push((top, bottom));
        top = bottom + (runs.fold(0.0, f64::max) / 8.0).clamp(gap.y, 3.0 * gap.y);
    }
    let corner = |node: usize| {
        let (top, bottom) = bands[layers.rank[node]];
        Point { x: centres[node] - sizes[node].x / 2.0, y: (top + bottom - sizes[node].y) / 2.0 }
    };
    let corners: Vec<_> = (0..sizes.len()).map(corner).collect();

    layers
        .above
        .iter_mut()
        .for_each(|slots| slots.sort_by(|a, b| centres[*a].total_cmp(&centres[*b])));
    let port = |node: usize, from: usize| {
        let arriving = &layers.above[node];
        let place = arriving.partition_point(|other| centres[*other] < centres[from]) as f64;
        let count = arriving.len().max(1) as f64;
        centres[node]
            + (place.min(count - 1.0) - (count - 1.0) / 2.0)
                * PORT_SPACING.min(sizes[node].x / (count + 1.0))
    };
    let route = |(chain, (from, _)): (&Vec<usize>, &(usize, usize))| {
        let (first, between, last) = (chain[0], &chain[1..chain.len() - 1], chain[chain.len() - 1]);
        let mut route = vec![
            Point { x: centres[first], y: corners[first].y + sizes[first].y },
            Point { x: centres[first], y: bands[layers.rank[first]].1 },
        ];
        for slot in between {
            let (top, bottom) = bands[layers.rank[*slot]];
            route.extend([top, bottom].map(|y| Point { x: centres[*slot], y }));
        }
        let x = port(last, chain[chain.len() - 2]);
        route.extend(
            [bands[layers.rank[last]].0 - APPROACH, corners[last].y].map(|y| Point { x, y }),
        );
        if first != *from {
            route.reverse();
        }
        route
    };
    let routes = layers.chains.iter().zip(edges).map(route).collect();
    let right =
        centres.iter().zip(&widths).map(|(centre, width)| centre + width / 2.0).fold(0.0, f64::max);
    Layout {
        corners,
        routes,
        size: Size { x: right, y: bands.last().map_or(0.0, |(_, bottom)| *bottom) },
    }
}
