//! The delta rules. Filter, project, unnest and union need none: the change passes through them.

pub(crate) mod clock;
pub(crate) mod inner_join;
pub(crate) mod matching;
pub(crate) mod merge_aggregate;
pub(crate) mod merge_top_k;
pub(crate) mod outer_join;
mod phantom_pairs;
pub(crate) mod recompute;
pub(crate) mod recursion;
pub(crate) mod window;
