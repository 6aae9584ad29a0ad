//! Orders each layer so that few edges cross.

use super::layers::Layers;

const SWEEPS: usize = 12;

/// Sorts each layer by where its slots' neighbours are, downwards and upwards by turns, and keeps
/// the best order seen. An order without crossings, as a tree has from the start, is left alone.
pub(super) fn untangle(layers: &mut Layers) {
    let mut place = vec![0; layers.rank.len()];
    let number = |row: &[usize], place: &mut [usize]| {
        row.iter().enumerate().for_each(|(at, slot)| place[*slot] = at)
    };
    let mut rows = layers.rows.clone();
    rows.iter().for_each(|row| number(row, &mut place));
    let mut fewest = crossings(&rows, &layers.below, &place);
    for sweep in 0..SWEEPS {
        if fewest == 0 {
            return;
        }
        let (is_down, count) = (sweep % 2 == 0, rows.len());
        let neighbours = if is_down { &layers.above } else { &layers.below };
        for at in 0..count {
            let row = &mut rows[if is_down { at } else { count - 1 - at }];
            sort(row, neighbours, &place);
            number(row, &mut place);
        }
        let count = crossings(&rows, &layers.below, &place);
        if count < fewest {
            (fewest, layers.rows) = (count, rows.clone());
        }
    }
}

/// A slot without neighbours keeps its place.
fn sort(row: &mut [usize], neighbours: &[Vec<usize>], place: &[usize]) {
    let is_tied = |slot: usize| !neighbours[slot].is_empty();
    let mean = |slot: usize| {
        neighbours[slot].iter().map(|n| place[*n] as f64).sum::<f64>()
            / neighbours[slot].len() as f64
    };
    let mut moving: Vec<_> =
        row.iter().filter(|slot| is_tied(**slot)).map(|slot| (mean(*slot), *slot)).collect();
    moving.sort_by(|a, b| a.0.total_cmp(&b.0));
    row.iter_mut()
        .filter(|slot| is_tied(**slot))
        .zip(moving)
        .for_each(|(slot, (_, moved))| *slot = moved);
}

fn crossings(rows: &[Vec<usize>], below: &[Vec<usize>], place: &[usize]) -> usize {
    let mut total = 0;
    for (upper, lower) in rows.iter().zip(rows.iter().skip(1)) {
        // A Fenwick tree of the edges so far, by their lower ends, counted from the right.
        let mut ends = vec![0; lower.len() + 1];
        for slot in upper {
            for other in &below[*slot] {
                let mut at = lower.len() - place[*other] - 1;
                while at > 0 {
                    total += ends[at];
                    at &= at - 1;
                }
            }
            for other in &below[*slot] {
                let mut at = lower.len() - place[*other];
                while at < ends.len() {
                    ends[at] += 1;
                    at += at & at.wrapping_neg();
                }
            }
        }
    }
    total
}
