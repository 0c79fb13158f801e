//! Finds the documents that a query names exactly.
//!
//! An id, or a name such as `git_push`, counts wherever it stands. A name that is also ordinary language,
//! such as `search`, counts only in quotes or in a query that holds nothing but names.

use super::{
    script::{self, Class},
    terms::{self, Term, TermMap},
};

/// How many words of a query are looked up.
const QUERY_WORDS: usize = 256;
/// What joins the parts of an identifier.
const JOINERS: [char; 4] = ['_', '-', '.', '/'];
const QUOTES: [char; 11] = ['"', '\'', '`', '‘', '’', '“', '”', '«', '»', '「', '」'];

/// Names and ids, by their last word.
#[derive(Debug, Default)]
pub struct Names(TermMap<Vec<Name>>);

#[derive(Debug)]
struct Name {
    document: usize,
    words: Box<[Term]>,
    ordinary: bool,
}

struct Word {
    term: Term,
    ordinary: bool,
    stop: bool,
    opens_quote: bool,
    closes_quote: bool,
}

impl Names {
    pub fn add(&mut self, document: usize, id: &str, name: &str) {
        for (text, is_name) in [(name, true)].into_iter().chain((id != name).then_some((id, false))) {
            let ordinary = is_name && words(text).all(|word| word.ordinary);
            let words: Box<[Term]> = words(text).map(|word| word.term).collect();
            if let Some(&last) = words.last() {
                self.0.entry(last).or_default().push(Name { document, words, ordinary });
            }
        }
    }
}

/// Each named document once, as the positions of its index and of itself.
pub fn mentioned<'a>(indexes: impl Iterator<Item = &'a Names>, query: &str) -> Vec<(usize, usize)> {
    let words: Vec<Word> = words(query).take(QUERY_WORDS).collect();
    let terms: Vec<Term> = words.iter().map(|word| word.term).collect();
    let mut prose: Vec<bool> = words.iter().map(|word| word.ordinary && !word.stop).collect();
    let (mut certain, mut doubtful) = (Vec::new(), Vec::new());
    for (index, names) in indexes.enumerate() {
        for (last, term) in terms.iter().enumerate() {
            let candidates = names.0.get(term).into_iter().flatten();
            for name in candidates.filter(|name| terms[..=last].ends_with(&name.words)) {
                let first = last + 1 - name.words.len();
                prose[first..=last].fill(false);
                let quoted = words[first].opens_quote && words[last].closes_quote;
                let list = if name.ordinary && !quoted { &mut doubtful } else { &mut certain };
                list.push((index, name.document));
            }
        }
    }
    if !prose.contains(&true) {
        certain.append(&mut doubtful);
    }
    certain.sort_unstable();
    certain.dedup();
    certain
}

/// Words with their identifiers whole, and without the punctuation around them.
fn words(text: &str) -> impl Iterator<Item = Word> {
    let class = |c| if JOINERS.contains(&c) { Class::Spaced } else { script::class(c) };
    script::runs(text, class).filter_map(|(start, _, run)| {
        let word = run.trim_matches(['-', '.', '/']);
        let lower = word.to_lowercase();
        (!word.is_empty()).then(|| Word {
            term: terms::hash(&lower),
            ordinary: !word.contains(JOINERS) && terms::parts(word).count() == 1,
            stop: terms::is_stop_word(&lower),
            opens_quote: text[..start].ends_with(QUOTES),
            closes_quote: text[start + run.len()..].starts_with(QUOTES),
        })
    })
}
