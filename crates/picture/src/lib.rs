//! Directed graphs as pictures. No I/O, and no Graphviz.
//!
//! Fill a [`Graph`], then write it with [`svg`], which lays it out, or with [`dot`], which leaves
//! that to Graphviz. Both take several graphs, as the panels of one picture.

mod dot;
mod graph;
mod layout;
mod svg;
#[cfg(test)]
mod tests;
mod text;

pub use dot::dot;
pub use graph::{Direction, Graph, Kind, NodeId};
pub use svg::svg;
