//! When a model is maintained from its change, and when it is recomputed.

/// A model's `REFRESH POLICY`, which holds unless a run asks for a strategy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// Takes the cheaper way.
    #[default]
    Auto,
    /// Is incremental whatever the cost, and recomputes only when the sources' history leaves no
    /// choice.
    Incremental,
    /// Fails in that case too.
    IncrementalStrict,
    Full,
}
