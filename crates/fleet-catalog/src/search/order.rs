//! Orders scored documents, doing only the work that the hits taken need.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{Hit, Index};

/// In `scores`, each index begins at its entry in `starts`, and a document that does not match has zero.
pub fn best_first<'a>(
    indexes: Vec<&'a Index>,
    starts: Vec<usize>,
    scores: &[f32],
) -> impl Iterator<Item = Hit> + use<'a> {
    // Positive floats order as their bits do, so a score and a position compare as one integer.
    let mut packed = vec![0; scores.len()];
    let mut matches = 0;
    for (score, position) in scores.iter().zip(0..) {
        packed[matches] = u64::from(score.to_bits()) << 32 | position;
        matches += usize::from(*score > 0.0);
    }
    packed.truncate(matches);
    let mut rest = BinaryHeap::from(packed);

    // Ids are read only for the hits that share the best score left.
    let (mut tied, mut score) = (BinaryHeap::new(), 0);
    std::iter::from_fn(move || {
        if tied.is_empty() {
            score = rest.peek()? >> 32;
            while rest.peek().is_some_and(|next| next >> 32 == score) {
                let position = rest.pop()? as u32 as usize;
                let index = starts.partition_point(|start| *start <= position) - 1;
                let document = position - starts[index];
                tied.push(Reverse((&indexes[index].ids[document], index, document)));
            }
        }
        let Reverse((_, index, document)) = tied.pop()?;
        Some(Hit { index, document, score: f32::from_bits(score as u32) })
    })
}
