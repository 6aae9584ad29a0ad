//! Building plans. Each step simplifies as it goes: above all, whatever reads an empty input
//! disappears.

use std::collections::HashMap;

use arrow::datatypes::DataType;
use atoll_scalar::{Column, Op, Result, Scalar, apply};
use recursive::recursive;

use crate::{
    Aggregate, AggregateCall, Equality, Join, JoinKind, Node, Recursive, Rel, SortKey, TopK,
    Unnest, Window, WindowCall,
};

impl Rel {
    pub fn empty(columns: &[Column]) -> Rel {
        Node::Values { columns: columns.to_vec(), rows: Vec::new() }.into()
    }

    /// One row of no columns.
    pub fn unit() -> Rel {
        Node::Values { columns: Vec::new(), rows: vec![Vec::new()] }.into()
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.node(), Node::Values { rows, .. } if rows.is_empty())
    }

    fn is_unit(&self) -> bool {
        matches!(self.node(), Node::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
    }

    pub fn filter(&self, conditions: impl IntoIterator<Item = Scalar>) -> Rel {
        let (input, mut all) = match self.node() {
            Node::Filter { input, conditions } if !self.is_volatile() => {
                (input, conditions.clone())
            }
            _ => (self, Vec::new()),
        };
        let held = all.len();
        for condition in conditions.into_iter().flat_map(|condition| condition.conjuncts()) {
            if matches!(condition, Scalar::Literal(_)) {
                return Rel::empty(self.columns());
            }
            if !all.contains(&condition) || condition.volatile().is_some() {
                all.push(condition);
            }
        }
        if all.len() == held || self.is_empty() {
            return self.clone();
        }
        Node::Filter { input: input.clone(), conditions: all }.into()
    }

    pub fn project(&self, items: impl IntoIterator<Item = (Column, Scalar)>) -> Rel {
        let items: Vec<_> = items.into_iter().collect();
        let columns: Vec<_> = items.iter().map(|(column, _)| column.clone()).collect();
        if self.is_empty() {
            return Rel::empty(&columns);
        }
        if columns == self.columns()
            && items.iter().all(|(column, scalar)| scalar.as_column() == Some(column))
        {
            return self.clone();
        }
        match self.node() {
            Node::Project { input, items: below }
                if !self.is_volatile() && inlines_cheaply(&items, below) =>
            {
                input.project(
                    items
                        .into_iter()
                        .map(|(column, scalar)| (column, inline(&scalar, below)))
                        .collect::<Vec<_>>(),
                )
            }
            _ => Node::Project { input: self.clone(), items }.into(),
        }
    }

    /// Just these columns, in this order.
    pub fn select(&self, columns: &[Column]) -> Rel {
        self.project(passed(columns))
    }

    /// Its columns, then these.
    pub fn extend(&self, items: impl IntoIterator<Item = (Column, Scalar)>) -> Rel {
        self.project(passed(self.columns()).chain(items))
    }

    /// The same rows, with the columns replaced by position.
    pub fn rename(&self, columns: &[Column]) -> Rel {
        self.project(columns.iter().cloned().zip(self.columns().iter().map(Column::scalar)))
    }

    /// The same rows under new columns, so that it can be joined with itself.
    pub fn fresh_copy(&self) -> Rel {
        self.rename(&self.columns().iter().map(Column::fresh_copy).collect::<Vec<_>>())
    }

    pub fn join(
        &self,
        kind: JoinKind,
        right: &Rel,
        conditions: impl IntoIterator<Item = Scalar>,
    ) -> Rel {
        let conditions: Vec<_> =
            conditions.into_iter().flat_map(|condition| condition.conjuncts()).collect();
        if kind == JoinKind::Inner && (self.is_unit() || right.is_unit()) {
            return if self.is_unit() { right } else { self }.filter(conditions);
        }
        let join: Rel = Node::Join(Join {
            kind: kind.clone(),
            left: self.clone(),
            right: right.clone(),
            conditions,
        })
        .into();
        match (kind, self.is_empty(), right.is_empty()) {
            (_, false, false) => join,
            (JoinKind::Full, true, _) => right.padded(join.columns()),
            (_, true, _) | (JoinKind::Inner | JoinKind::Semi, ..) => Rel::empty(join.columns()),
            (JoinKind::Mark(mark), ..) => self.extend([(mark, Scalar::boolean(false))]),
            (JoinKind::Left | JoinKind::Full | JoinKind::Anti, ..) => self.padded(join.columns()),
        }
    }

    /// These columns, with NULL for those that it lacks.
    pub fn padded(&self, columns: &[Column]) -> Rel {
        let value = |c: &Column| {
            if self.columns().contains(c) { c.scalar() } else { Scalar::null(c.data_type()) }
        };
        self.project(columns.iter().map(|column| (column.clone(), value(column))))
    }

    /// UNION ALL of these columns of each input.
    pub fn union(columns: &[Column], inputs: impl IntoIterator<Item = Rel>) -> Rel {
        let mut flat = Vec::new();
        for input in
            inputs.into_iter().filter(|input| !input.is_empty()).map(|input| input.select(columns))
        {
            match input.node() {
                Node::Union { inputs } => flat.extend(inputs.iter().cloned()),
                _ => flat.push(input),
            }
        }
        match flat.len() {
            0 => Rel::empty(columns),
            1 => flat.remove(0),
            _ => Node::Union { inputs: flat }.into(),
        }
    }

    pub fn unnest(
        &self,
        array: Scalar,
        position: Option<Column>,
        element: Column,
        outer: bool,
    ) -> Rel {
        self.unless_empty(Node::Unnest(Unnest {
            input: self.clone(),
            array,
            position,
            element,
            outer,
        }))
    }

    /// Each row as many times as `copies`, a BIGINT, says; not at all if that is 0 or less.
    pub fn repeat(&self, copies: Scalar) -> Result<Rel> {
        let numbers = apply("sequence", vec![Scalar::bigint(1), copies.clone()])?;
        let present = self.filter([copies.compare(Op::Gt, Scalar::bigint(0))]);
        Ok(present
            .unnest(numbers, None, Column::new("copy", DataType::Int64), false)
            .select(self.columns()))
    }

    pub fn aggregate(&self, keys: &[Column], calls: Vec<(Column, AggregateCall)>) -> Rel {
        if keys.is_empty() && calls.is_empty() {
            return Rel::unit();
        }
        let node = Node::Aggregate(Aggregate { input: self.clone(), keys: keys.to_vec(), calls });
        if keys.is_empty() { node.into() } else { self.unless_empty(node) }
    }

    pub fn window(
        &self,
        partition: &[Column],
        order: &[SortKey],
        calls: Vec<(Column, WindowCall)>,
    ) -> Rel {
        if calls.is_empty() {
            return self.clone();
        }
        let (partition, order) = (partition.to_vec(), order.to_vec());
        self.unless_empty(Node::Window(Window { input: self.clone(), partition, order, calls }))
    }

    pub fn top_k(
        &self,
        partition: &[Column],
        order: &[SortKey],
        offset: u64,
        limit: Option<u64>,
    ) -> Rel {
        match (offset, limit) {
            (0, None) => self.clone(),
            (_, Some(0)) => Rel::empty(self.columns()),
            _ => {
                let (partition, order) = (partition.to_vec(), order.to_vec());
                self.unless_empty(Node::TopK(TopK {
                    input: self.clone(),
                    partition,
                    order,
                    offset,
                    limit,
                }))
            }
        }
    }

    pub fn consolidate(&self, weight: &Column) -> Rel {
        match self.node() {
            Node::Net { .. } => self.clone(),
            _ => self.unless_empty(Node::Net { input: self.clone(), weight: weight.clone() }),
        }
    }

    /// The same operator over other inputs. Columns that they add pass through, wherever the
    /// operator passes any.
    pub fn with_inputs(&self, inputs: &[Rel]) -> Rel {
        if self.inputs().into_iter().eq(inputs) {
            return self.clone();
        }
        let input = &inputs[0];
        match self.node() {
            Node::Scan(_) | Node::Values { .. } => self.clone(),
            Node::Filter { conditions, .. } => input.filter(conditions.clone()),
            Node::Project { items, .. } => input.project(items.clone()),
            Node::Unnest(u) => {
                input.unnest(u.array.clone(), u.position.clone(), u.element.clone(), u.outer)
            }
            Node::Join(join) => input.join(join.kind.clone(), &inputs[1], join.conditions.clone()),
            Node::Union { .. } => Rel::union(input.columns(), inputs.to_vec()),
            Node::Aggregate(aggregate) => input.aggregate(&aggregate.keys, aggregate.calls.clone()),
            Node::Window(window) => {
                input.window(&window.partition, &window.order, window.calls.clone())
            }
            Node::TopK(top) => input.top_k(&top.partition, &top.order, top.offset, top.limit),
            Node::Net { weight, .. } => input.consolidate(weight),
            Node::Recursive(Recursive { name, .. }) => {
                let (seed, step) = (input.select(self.columns()), inputs[1].select(self.columns()));
                Node::Recursive(Recursive { name: name.clone(), seed, step }).into()
            }
        }
    }

    /// This node with its own expressions rewritten. Those of aggregates and windows are bare
    /// columns, and stay.
    pub fn map_scalars(&self, rewrite: &mut dyn FnMut(&Scalar) -> Scalar) -> Rel {
        let mut node = self.node().clone();
        let scalars: Vec<&mut Scalar> = match &mut node {
            Node::Values { rows, .. } => rows.iter_mut().flatten().collect(),
            Node::Filter { conditions, .. } | Node::Join(Join { conditions, .. }) => {
                conditions.iter_mut().collect()
            }
            Node::Project { items, .. } => items.iter_mut().map(|(_, scalar)| scalar).collect(),
            Node::Unnest(unnest) => vec![&mut unnest.array],
            _ => Vec::new(),
        };
        let mut changed = false;
        for scalar in scalars {
            let rewritten = rewrite(scalar);
            changed |= rewritten != *scalar;
            *scalar = rewritten;
        }
        if changed { node.into() } else { self.clone() }
    }

    /// Rewrites every node once, from the leaves up. Shared nodes stay shared.
    pub fn transform(&self, rewrite: &mut dyn FnMut(Rel) -> Rel) -> Rel {
        let mut done: HashMap<Rel, Rel> = HashMap::new();
        for rel in self.nodes() {
            let inputs: Vec<Rel> =
                rel.inputs().into_iter().map(|input| done[input].clone()).collect();
            let rewritten = rewrite(rel.with_inputs(&inputs));
            done.insert(rel, rewritten);
        }
        done[self].clone()
    }

    /// Like [`Self::transform`], but `rewrite` is given each node as it was, and its new inputs. It
    /// thus never sees an expression that it has rewritten.
    pub(crate) fn rebuild(
        &self,
        rewrite: &mut dyn FnMut(&Rel, &[Rel]) -> Result<Rel>,
    ) -> Result<Rel> {
        let mut done: HashMap<Rel, Rel> = HashMap::new();
        for rel in self.nodes() {
            let inputs: Vec<Rel> =
                rel.inputs().into_iter().map(|input| done[input].clone()).collect();
            let rewritten = rewrite(&rel, &inputs)?;
            done.insert(rel, rewritten);
        }
        Ok(done[self].clone())
    }

    /// Like [`Self::map_scalars`], for a rewrite that can fail.
    pub(crate) fn try_map_scalars(
        &self,
        rewrite: &dyn Fn(&Scalar) -> Result<Scalar>,
    ) -> Result<Rel> {
        let mut first_error = None;
        let rewritten = self.map_scalars(&mut |scalar| {
            rewrite(scalar).unwrap_or_else(|error| {
                first_error.get_or_insert(error);
                scalar.clone()
            })
        });
        first_error.map_or(Ok(rewritten), Err)
    }

    /// The function by which this node itself is not deterministic.
    pub fn volatile_function(&self) -> Option<&'static str> {
        self.scalars().into_iter().find_map(Scalar::volatile)
    }

    pub fn is_volatile(&self) -> bool {
        self.volatile_function().is_some()
    }

    /// The inputs and conditions of a tree of inner joins, from left to right. Anything else is its
    /// own one input.
    #[recursive]
    pub fn inner_join_parts(&self) -> (Vec<Rel>, Vec<Scalar>) {
        match self.node() {
            Node::Join(join @ Join { kind: JoinKind::Inner, .. }) if !self.is_volatile() => {
                let (mut inputs, mut conditions) = join.left.inner_join_parts();
                let (right_inputs, right_conditions) = join.right.inner_join_parts();
                inputs.extend(right_inputs);
                conditions
                    .extend(right_conditions.into_iter().chain(join.conditions.iter().cloned()));
                (inputs, conditions)
            }
            _ => (vec![self.clone()], Vec::new()),
        }
    }

    /// Like [`Self::inner_join_parts`], for those who join the inputs in an order of their own.
    /// Joins that keep rows away from a key that can fail stay together, as one input.
    #[recursive]
    pub fn reorderable_joins(&self) -> (Vec<Rel>, Vec<Scalar>) {
        let join = match self.node() {
            Node::Join(join @ Join { kind: JoinKind::Inner, .. }) if !self.is_volatile() => join,
            _ => return (vec![self.clone()], Vec::new()),
        };
        let parts = |side: &Rel, other: &Rel| {
            let key = |condition| Equality::between(condition, side.columns(), other.columns());
            let is_guard = join.conditions.iter().filter_map(key).any(|key| key.left.can_fail());
            if is_guard { (vec![side.clone()], Vec::new()) } else { side.reorderable_joins() }
        };
        let ((left, of_left), (right, of_right)) =
            (parts(&join.left, &join.right), parts(&join.right, &join.left));
        ([left, right].concat(), [of_left, of_right, join.conditions.clone()].concat())
    }

    fn unless_empty(&self, node: Node) -> Rel {
        let rel = Rel::from(node);
        if self.is_empty() { Rel::empty(rel.columns()) } else { rel }
    }
}

impl Unnest {
    /// The column that says how often each row is repeated, if this is what [`Rel::repeat`] made.
    pub fn copies(&self) -> Option<&Column> {
        let (Some(Op::Function(function)), [first, Scalar::Column(copies), ..]) =
            (self.array.op(), self.array.args())
        else {
            return None;
        };
        let is_positive = copies.scalar().compare(Op::Gt, Scalar::bigint(0));
        let counts_up = function.name() == "sequence"
            && self.array.args().len() == 2
            && *first == Scalar::bigint(1);
        let is_filtered = matches!(self.input.node(), Node::Filter { conditions, .. } if conditions.contains(&is_positive));
        (counts_up && is_filtered && self.position.is_none()).then_some(copies)
    }
}

/// Projection items that pass these columns through.
pub fn passed(columns: &[Column]) -> impl Iterator<Item = (Column, Scalar)> + '_ {
    columns.iter().map(|column| (column.clone(), column.scalar()))
}

/// `scalar`, with each column that `items` defines replaced by its definition.
pub fn inline(scalar: &Scalar, items: &[(Column, Scalar)]) -> Scalar {
    scalar.replace(&mut |part| {
        let column = part.as_column()?;
        items
            .iter()
            .find(|(defined, _)| defined == column)
            .map(|(_, definition)| definition.clone())
    })
}

/// Whether inlining computes nothing twice, and leaves the expressions shallow enough to recurse
/// over.
fn inlines_cheaply(items: &[(Column, Scalar)], below: &[(Column, Scalar)]) -> bool {
    let mut uses: HashMap<&Column, usize> = below
        .iter()
        .filter(|(_, scalar)| scalar.op().is_some())
        .map(|(column, _)| (column, 0))
        .collect();
    for (_, scalar) in items {
        let grows = scalar.op().is_some()
            && inline(scalar, below).size() > scalar.size().max(LARGEST_INLINED);
        let repeats = scalar.any(&mut |part| {
            part.as_column().and_then(|column| uses.get_mut(column)).is_some_and(|count| {
                *count += 1;
                *count > 1
            })
        });
        if grows || repeats {
            return false;
        }
    }
    true
}

/// The most nodes that an expression may reach by inlining others into it.
pub(crate) const LARGEST_INLINED: usize = 200;
