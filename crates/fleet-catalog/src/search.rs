//! Lexical ranking: BM25F over any number of immutable indexes, with exactly named documents first.
//!
//! ```
//! use fleet_catalog::search::{Document, Index, rank};
//!
//! let tool = |id, name, description| Document { id, name, group: "git", description, details: "" };
//! let git = Index::build([
//!     tool("git/git_log", "git_log", "Shows the history"),
//!     tool("git/git_push", "git_push", "Sends commits to a remote"),
//! ]);
//! assert_eq!(rank(&[&git], "sending a commit").next().map(|hit| hit.document), Some(1));
//! ```

mod index;
mod names;
mod order;
mod script;
mod terms;
#[cfg(test)]
mod tests;

use index::FIELDS;
pub use index::{Document, Index};

/// How much of a query is read.
const QUERY_BYTES: usize = 4096;
/// How many different terms of a query are scored.
const QUERY_TERMS: usize = 96;
/// BM25's `k1`: how slowly repeats of a term stop counting.
const SATURATION: f32 = 1.2;
/// BM25's `b`: how much a long field dilutes its terms.
const DILUTION: f32 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// The position of the index among those given to [`rank`].
    pub index: usize,
    /// The position of the document among those given to [`Index::build`].
    pub document: usize,
    /// Positive, and comparable only within one ranking.
    pub score: f32,
}

/// Every document that matches, best first and then by id. Hits are ordered only as they are taken.
pub fn rank<'a>(indexes: &[&'a Index], query: &str) -> impl Iterator<Item = Hit> + use<'a> {
    let query = script::normalize(query, QUERY_BYTES);
    let mut starts = vec![0];
    for index in indexes {
        starts.push(starts[starts.len() - 1] + index.ids.len());
    }
    let mut scores = vec![0.0; starts[indexes.len()]];
    let ceiling = score(indexes, &query, &starts, &mut scores);
    for (index, document) in names::mentioned(indexes.iter().map(|index| &index.names), &query) {
        scores[starts[index] + document] += ceiling + 1.0;
    }

    order::best_first(indexes.to_vec(), starts, &scores)
}

/// Fills `scores`, in which each index begins at its entry in `starts`. Returns a score that none exceeds.
fn score(indexes: &[&Index], query: &str, starts: &[usize], scores: &mut [f32]) -> f32 {
    let mut terms = Vec::new();
    terms::each(query, |term| {
        if terms.len() < QUERY_TERMS && !terms.contains(&term) {
            terms.push(term);
        }
    });

    let mut found = Vec::new();
    let mut holders = vec![0; terms.len()];
    let mut lengths = [0; FIELDS];
    for (index, start) in indexes.iter().zip(starts) {
        lengths = std::array::from_fn(|field| lengths[field] + index.total_lengths[field]);
        for (at, term) in terms.iter().enumerate() {
            if let Some(postings) = index.postings(*term) {
                holders[at] += postings.len();
                found.push((at, *start, postings));
            }
        }
    }

    let documents = scores.len() as f32;
    let rarity = |holders: usize| ((documents - holders as f32 + 0.5) / (holders as f32 + 0.5)).ln_1p();
    let rarities: Vec<f32> = holders.into_iter().map(rarity).collect();
    let slopes = lengths.map(|total| DILUTION * documents / total.max(1) as f32);
    for (term, start, postings) in found {
        for posting in postings {
            let fields: [f32; FIELDS] = std::array::from_fn(|field| {
                index::WEIGHTS[field] * f32::from(posting.counts[field])
                    / (1.0 - DILUTION + slopes[field] * f32::from(posting.lengths[field]))
            });
            let frequency: f32 = fields.iter().sum();
            scores[start + posting.document as usize] +=
                rarities[term] * frequency / (SATURATION + frequency);
        }
    }
    rarities.iter().sum()
}
