//! Spaces the slots of each layer, in their order, so that edges run as straight as they can.

use super::layers::Layers;

const ROUNDS: usize = 12;
/// The room on either side of an edge that passes through a layer.
const BEND_MARGIN: f64 = 5.0;

/// The middle of each slot, with the leftmost edge of any at 0. The place of an edge has no width.
pub(super) fn centres(layers: &Layers, widths: &[f64], gap: f64) -> Vec<f64> {
    let is_bend = |slot: usize| widths[slot] == 0.0;
    let reach = |slot: usize| if is_bend(slot) { BEND_MARGIN } else { (widths[slot] + gap) / 2.0 };
    let mut centres = vec![0.0; widths.len()];
    let mut align = |row: &Vec<usize>, neighbours: &[Vec<usize>]| {
        let wish = |slot: &usize| {
            // A long edge is kept straight before a short one. A slot that nothing pulls gives way
            // to the others.
            let pull = |other: &usize| if is_bend(*slot) && is_bend(*other) { 6.0 } else { 1.0 };
            let weight: f64 = neighbours[*slot].iter().map(pull).sum();
            let sum: f64 =
                neighbours[*slot].iter().map(|other| pull(other) * centres[*other]).sum();
            let (centre, weight) =
                if weight > 0.0 { (sum / weight, weight) } else { (centres[*slot], 0.01) };
            Wish { centre, weight, reach: reach(*slot) }
        };
        let placed = nearest(&row.iter().map(wish).collect::<Vec<_>>());
        row.iter().zip(placed).for_each(|(slot, centre)| centres[*slot] = centre);
    };
    // The last pass goes up, which centres each parent on its children.
    for _ in 0..ROUNDS {
        layers.rows.iter().for_each(|row| align(row, &layers.above));
        layers.rows.iter().rev().for_each(|row| align(row, &layers.below));
    }
    let left = centres
        .iter()
        .zip(widths)
        .map(|(centre, width)| centre - width / 2.0)
        .fold(f64::MAX, f64::min);
    centres.into_iter().map(|centre| centre - left).collect()
}

struct Wish {
    centre: f64,
    weight: f64,
    reach: f64,
}

/// The centres nearest to those wished for, by least squares, at which no two slots overlap. Slots
/// that would overlap are pooled into a block, which moves as one.
fn nearest(wishes: &[Wish]) -> Vec<f64> {
    // Where each slot would be if all were packed tight. A block shifts its slots from there by one
    // amount.
    let (mut packed, mut end) = (Vec::new(), 0.0);
    let mut blocks: Vec<(f64, f64, usize)> = Vec::new();
    for wish in wishes {
        let centre = end + wish.reach;
        packed.push(centre);
        end = centre + wish.reach;
        let (mut shift, mut weight, mut count) = (wish.centre - centre, wish.weight, 1);
        while let Some((own_shift, own_weight, own_count)) =
            blocks.pop_if(|(before, ..)| *before > shift)
        {
            shift = (shift * weight + own_shift * own_weight) / (weight + own_weight);
            (weight, count) = (weight + own_weight, count + own_count);
        }
        blocks.push((shift, weight, count));
    }
    let shifts = blocks.into_iter().flat_map(|(shift, _, count)| std::iter::repeat_n(shift, count));
    packed.into_iter().zip(shifts).map(|(centre, shift)| centre + shift).collect()
}
