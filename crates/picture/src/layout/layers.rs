//! Puts each node in a layer, and gives each edge a slot in every layer that it crosses.

/// Past so many slots for edges, the longest edges get none, and are drawn across whatever lies
/// between their ends.
const MOST_BENDS: usize = 100_000;

/// A slot is a node, or a place for an edge. The nodes come first.
pub(super) struct Layers {
    pub(super) rank: Vec<usize>,
    /// The slots of each layer, from left to right.
    pub(super) rows: Vec<Vec<usize>>,
    /// Each slot's neighbours in the layers next to its own.
    pub(super) above: Vec<Vec<usize>>,
    pub(super) below: Vec<Vec<usize>>,
    /// The slots of each edge, from the top down.
    pub(super) chains: Vec<Vec<usize>>,
    /// The later steps work best from a tree's root, so a graph that narrows towards its end is
    /// held the other way up.
    pub(super) is_upside_down: bool,
}

impl Layers {
    pub(super) fn new(nodes: usize, edges: &[(usize, usize)]) -> Self {
        let mirrored: Vec<_> = edges.iter().map(|(from, to)| (*to, *from)).collect();
        let (upright, inverted) = (ranks(nodes, edges), ranks(nodes, &mirrored));
        let cost = |rank: &[usize]| {
            let length: usize =
                edges.iter().map(|(from, to)| rank[*from].abs_diff(rank[*to])).sum();
            let mut is_root = vec![true; nodes];
            edges
                .iter()
                .for_each(|(a, b)| is_root[if rank[*a] < rank[*b] { *b } else { *a }] = false);
            (length, is_root.into_iter().filter(|is_root| *is_root).count())
        };
        let is_upside_down = cost(&inverted) < cost(&upright);
        let mut rank = if is_upside_down { inverted } else { upright };

        let longest =
            longest_bent(edges.iter().map(|(from, to)| rank[*from].abs_diff(rank[*to])).collect());
        let mut chains = Vec::new();
        for &(from, to) in edges {
            let (top, bottom) = if rank[from] < rank[to] { (from, to) } else { (to, from) };
            let first_bend = rank.len();
            if rank[bottom] - rank[top] <= longest {
                rank.extend(rank[top] + 1..rank[bottom]);
            }
            chains.push(
                [top].into_iter().chain(first_bend..rank.len()).chain([bottom]).collect::<Vec<_>>(),
            );
        }
        let (mut above, mut below) = (vec![Vec::new(); rank.len()], vec![Vec::new(); rank.len()]);
        for link in chains
            .iter()
            .flat_map(|chain| chain.windows(2))
            .filter(|link| rank[link[0]] + 1 == rank[link[1]])
        {
            below[link[0]].push(link[1]);
            above[link[1]].push(link[0]);
        }
        let mut rows = vec![Vec::new(); rank.iter().max().map_or(0, |last| last + 1)];
        let roots = (0..nodes).filter(|node| above[*node].is_empty());
        depth_first(&below, roots, |slot| rows[rank[slot]].push(slot));
        Self { rank, rows, above, below, chains, is_upside_down }
    }

    pub(super) fn flip(&mut self) {
        self.rank.iter_mut().for_each(|rank| *rank = self.rows.len() - 1 - *rank);
        self.rows.reverse();
        self.chains.iter_mut().for_each(|chain| chain.reverse());
        std::mem::swap(&mut self.above, &mut self.below);
        self.is_upside_down ^= true;
    }
}

/// The length of the longest edge for which there are slots.
fn longest_bent(mut lengths: Vec<usize>) -> usize {
    lengths.sort_unstable();
    let mut bends = 0;
    let too_long = lengths.into_iter().find(|length| {
        bends += length - 1;
        bends > MOST_BENDS
    });
    too_long.map_or(usize::MAX, |length| length - 1)
}

/// Reports each node that the roots lead to, after all that it leads to.
fn depth_first(
    next: &[Vec<usize>],
    roots: impl Iterator<Item = usize>,
    mut leave: impl FnMut(usize),
) {
    let mut seen = vec![false; next.len()];
    for root in roots {
        if std::mem::replace(&mut seen[root], true) {
            continue;
        }
        let mut path = vec![(root, next[root].iter())];
        while let Some((node, rest)) = path.last_mut() {
            match rest.find(|other| !seen[**other]) {
                Some(&other) => {
                    seen[other] = true;
                    path.push((other, next[other].iter()));
                }
                None => {
                    leave(*node);
                    path.pop();
                }
            }
        }
    }
}

/// Each node as high as it can be, and then lower where that shortens more edges than it lengthens.
fn ranks(nodes: usize, edges: &[(usize, usize)]) -> Vec<usize> {
    let mut next = vec![Vec::new(); nodes];
    edges.iter().for_each(|(from, to)| next[*from].push(*to));
    let (mut last_first, mut place) = (Vec::new(), vec![0; nodes]);
    depth_first(&next, 0..nodes, |node| last_first.push(node));
    last_first.iter().enumerate().for_each(|(at, node)| place[*node] = at);

    // An edge that closes a cycle is turned round.
    let (mut next, mut arriving) = (vec![Vec::new(); nodes], vec![0; nodes]);
    for &(from, to) in edges {
        let (from, to) = if place[from] > place[to] { (from, to) } else { (to, from) };
        next[from].push(to);
        arriving[to] += 1;
    }
    let mut rank = vec![0; nodes];
    for &node in last_first.iter().rev() {
        next[node].iter().for_each(|other| rank[*other] = rank[*other].max(rank[node] + 1));
    }
    for &node in last_first.iter().filter(|node| next[**node].len() >= arriving[**node]) {
        rank[node] = next[node].iter().map(|other| rank[*other] - 1).min().unwrap_or(rank[node]);
    }
    rank
}
