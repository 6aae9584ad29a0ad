//! How an expression names a function. What the function is stands in `functions`.

/// An entry of the function table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Function(pub(crate) u16);
