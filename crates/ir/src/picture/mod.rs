//! Syntax trees and plans as graphs to draw.

mod plan;
mod syntax;

pub use plan::plan_picture;
pub use syntax::syntax_picture;

/// Nobody could read a larger picture, so the rest is left out.
const MOST_NODES: usize = 5000;
