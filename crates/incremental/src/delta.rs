//! A change, as a sum of terms.

use atoll_ir::{Column, Op, Rel, Scalar, SqlError, passed};

/// What a change's weights may be, from the most to the least that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Signs {
    /// It only adds.
    Positive,
    /// No row has both signs.
    Consolidated,
    /// A row may have both signs, but each added row exists afterwards, and each removed row
    /// existed before.
    Real,
    /// It may add and remove a row that exists on neither side. No expression that can fail may see
    /// one.
    Phantom,
}

#[derive(Clone, Debug)]
pub(crate) struct Delta {
    /// The result's columns. Each term has these and the weight, and perhaps others.
    pub(crate) columns: Vec<Column>,
    pub(crate) weight: Column,
    /// Kept apart so that a join above can be ordered for each of them. None is the empty plan.
    pub(crate) terms: Vec<Rel>,
    pub(crate) signs: Signs,
}

impl Delta {
    pub(crate) fn new(
        columns: &[Column],
        weight: &Column,
        terms: impl IntoIterator<Item = Rel>,
        signs: Signs,
    ) -> Self {
        let terms: Vec<_> = terms.into_iter().filter(|term| !term.is_empty()).collect();
        let signs = if terms.is_empty() { Signs::Positive } else { signs };
        Self { columns: columns.to_vec(), weight: weight.clone(), terms, signs }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub(crate) fn removes(&self) -> bool {
        self.signs > Signs::Positive
    }

    /// As one plan: the columns, then the weight.
    pub(crate) fn rel(&self) -> Rel {
        Rel::union(
            &[&self.columns, std::slice::from_ref(&self.weight)].concat(),
            self.terms.iter().cloned(),
        )
    }

    /// True on the rows that it adds.
    pub(crate) fn is_added(&self) -> Scalar {
        self.weight.scalar().compare(Op::Gt, Scalar::bigint(0))
    }

    pub(crate) fn is_removed(&self) -> Scalar {
        self.weight.scalar().compare(Op::Lt, Scalar::bigint(0))
    }

    pub(crate) fn added(&self) -> Rel {
        self.rel().filter([self.is_added()])
    }

    pub(crate) fn removed(&self) -> Rel {
        self.rel().filter([self.is_removed()])
    }

    /// As one term, which several readers can share.
    pub(crate) fn merged(&self) -> Self {
        Self::new(&self.columns, &self.weight, [self.rel()], self.signs)
    }

    /// As one term in which no row has both signs.
    pub(crate) fn consolidated(&self) -> Self {
        if self.signs <= Signs::Consolidated {
            return self.merged();
        }
        Self::new(
            &self.columns,
            &self.weight,
            [self.rel().consolidate(&self.weight)],
            Signs::Consolidated,
        )
    }

    /// Fit to be read by these expressions.
    pub(crate) fn safe_for<'s>(&self, scalars: impl IntoIterator<Item = &'s Scalar>) -> Self {
        if self.signs == Signs::Phantom && scalars.into_iter().any(Scalar::can_fail) {
            self.consolidated()
        } else {
            self.clone()
        }
    }

    /// The change of an operator that treats each row on its own, and keeps the weight.
    pub(crate) fn map(&self, columns: &[Column], operator: impl FnOnce(&Rel) -> Rel) -> Self {
        let signs = if self.signs == Signs::Consolidated { Signs::Real } else { self.signs };
        Self::new(columns, &self.weight, (!self.is_empty()).then(|| operator(&self.rel())), signs)
    }

    pub(crate) fn filter(&self, conditions: &[Scalar]) -> Self {
        Self::new(&self.columns, &self.weight, [self.rel().filter(conditions.to_vec())], self.signs)
    }

    pub(crate) fn padded(&self, columns: &[Column]) -> Self {
        self.map(columns, |rel| rel.padded(&[columns, std::slice::from_ref(&self.weight)].concat()))
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        let both = !self.is_empty() && !other.is_empty();
        let signs = match self.signs.max(other.signs) {
            Signs::Consolidated if both => Signs::Real,
            signs => signs,
        };
        Self::new(&self.columns, &self.weight, self.terms.into_iter().chain(other.terms), signs)
    }

    /// The rows of `before`, in this change's columns, with the change made.
    pub(crate) fn applied_to(&self, before: &Rel) -> Result<Rel, SqlError> {
        let columns = [&self.columns, std::slice::from_ref(&self.weight)].concat();
        let before = before.select(&self.columns);
        if !self.removes() {
            return Ok(Rel::union(
                &self.columns,
                [before, self.rel().repeat(self.weight.scalar())?],
            ));
        }
        let sum = Rel::union(&columns, [weighted(&before, &self.weight, 1), self.rel()]);
        Ok(sum.consolidate(&self.weight).repeat(self.weight.scalar())?.select(&self.columns))
    }

    /// The change that replaces the rows of `old` with those of `new`.
    pub(crate) fn replacing(old: &Rel, new: &Rel, weight: &Column) -> Self {
        Self::new(
            new.columns(),
            weight,
            [weighted(new, weight, 1), weighted(old, weight, -1)],
            Signs::Real,
        )
    }
}

pub(crate) fn weighted(rel: &Rel, weight: &Column, copies: i64) -> Rel {
    rel.project(passed(rel.columns()).chain([(weight.clone(), Scalar::bigint(copies))]))
}
