//! The inverted index of one server's documents.

use std::ops::Range;

use super::{
    names::Names,
    script::normalize,
    terms::{self, Term, TermMap},
};

/// Name, group, description and details.
pub const FIELDS: usize = 4;
pub const WEIGHTS: [f32; FIELDS] = [2.0, 1.0, 1.0, 0.25];
/// How much of each field is read.
const FIELD_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, Default)]
pub struct Document<'a> {
    /// What a caller passes on: `git/git_push` or `fleet.status`.
    pub id: &'a str,
    pub name: &'a str,
    /// The name of the server.
    pub group: &'a str,
    /// The title and the description.
    pub description: &'a str,
    /// The names and descriptions of the parameters.
    pub details: &'a str,
}

/// One term in one document. It repeats the document's lengths, so that scoring reads nothing else.
#[derive(Debug)]
pub struct Posting {
    pub document: u32,
    pub counts: [u8; FIELDS],
    pub lengths: [u16; FIELDS],
}

/// Holds no statistic of any other index, so one can be replaced while the rest stay.
#[derive(Debug, Default)]
pub struct Index {
    pub(super) ids: Vec<String>,
    pub(super) names: Names,
    pub(super) total_lengths: [usize; FIELDS],
    terms: TermMap<Range<u32>>,
    postings: Vec<Posting>,
}

impl Index {
    pub fn build<'a>(documents: impl IntoIterator<Item = Document<'a>>) -> Self {
        let mut index = Self::default();
        let (mut counts, mut postings) = (TermMap::<[u8; FIELDS]>::default(), Vec::new());
        for (Document { id, name, group, description, details }, document) in documents.into_iter().zip(0..) {
            let texts = [name, group, description, details].map(|text| normalize(text, FIELD_BYTES));
            let mut lengths = [0u16; FIELDS];
            for (field, text) in texts.iter().enumerate() {
                terms::each(text, |term| {
                    let count = &mut counts.entry(term).or_default()[field];
                    *count = count.saturating_add(1);
                    lengths[field] = lengths[field].saturating_add(1);
                });
                index.total_lengths[field] += usize::from(lengths[field]);
            }
            postings
                .extend(counts.drain().map(|(term, counts)| (term, Posting { document, counts, lengths })));
            index.names.add(index.ids.len(), &normalize(id, FIELD_BYTES), &texts[0]);
            index.ids.push(id.into());
        }
        postings.sort_unstable_by_key(|(term, posting)| (*term, posting.document));
        let mut end = 0;
        for list in postings.chunk_by(|left, right| left.0 == right.0) {
            end += list.len() as u32;
            index.terms.insert(list[0].0, end - list.len() as u32..end);
        }
        index.postings = postings.into_iter().map(|(_, posting)| posting).collect();
        index.postings.shrink_to_fit();
        index
    }

    pub(super) fn postings(&self, term: Term) -> Option<&[Posting]> {
        self.terms.get(&term).map(|range| &self.postings[range.start as usize..range.end as usize])
    }
}
