//! Turns normalized text into the terms that are matched.

use std::{cell::RefCell, collections::HashMap, hash::BuildHasher};

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

use super::script::{self, Class};

/// The hash of a term's text, so that a query is hashed once for all indexes.
pub type Term = u64;
pub type TermMap<V> = HashMap<Term, V, foldhash::fast::FixedState>;

/// A longer word is cut before it is stemmed.
const WORD_BYTES: usize = 64;
const CACHED_STEMS: usize = 14_000;

pub fn hash(text: &str) -> Term {
    foldhash::quality::FixedState::default().hash_one(text)
}

pub fn each(text: &str, mut emit: impl FnMut(Term)) {
    for (_, class, run) in script::runs(text, script::class) {
        if class == Class::Unspaced {
            grams(run, &mut emit);
            continue;
        }
        // The whole counts beside its parts, so that `github` finds `GitHub`.
        let whole = (parts(run).count() > 1).then_some(run);
        parts(run).chain(whole).filter_map(stem).for_each(&mut emit);
    }
}

/// Each pair of neighbours, and each character that can be a word.
fn grams(run: &str, emit: &mut impl FnMut(Term)) {
    let mut previous = None;
    for (start, c) in run.char_indices() {
        let end = start + c.len_utf8();
        if script::can_be_a_word(c) || c.len_utf8() == run.len() {
            emit(hash(&run[start..end]));
        }
        if let Some(previous) = previous.replace(start) {
            emit(hash(&run[previous..end]));
        }
    }
}

/// Splits `getHTTPStatus2` into `get`, `HTTP`, `Status` and `2`.
pub fn parts(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
        let boundary = pairs.find(|&(before, (at, c))| {
            before.is_numeric() != c.is_numeric()
                || c.is_uppercase() && (before.is_lowercase() || continues_a_word(&rest[at + c.len_utf8()..]))
        });
        let part;
        (part, rest) = rest.split_at(boundary.map_or(rest.len(), |(_, (at, _))| at));
        (!part.is_empty()).then_some(part)
    })
}

/// Whether `rest` makes a word of the capital before it. The plural `s` of an acronym does not.
fn continues_a_word(rest: &str) -> bool {
    rest.strip_prefix('s').unwrap_or(rest).starts_with(char::is_lowercase)
}

/// Tools repeat the same few hundred words, and stemming them is most of the work of indexing.
fn stem(word: &str) -> Option<Term> {
    thread_local!(static STEMS: RefCell<TermMap<Option<Term>>> = RefCell::default());
    STEMS.with_borrow_mut(|stems| {
        if stems.len() >= CACHED_STEMS {
            stems.clear();
        }
        *stems.entry(hash(word)).or_insert_with(|| stem_anew(word))
    })
}

fn stem_anew(word: &str) -> Option<Term> {
    // The stemmer would keep the `s` of `PDFs`.
    let acronym =
        word.strip_suffix('s').filter(|rest| rest.len() > 1 && rest.chars().all(char::is_uppercase));
    let word = acronym.unwrap_or(word);
    let word = word[..word.floor_char_boundary(WORD_BYTES)].to_lowercase();
    if is_stop_word(&word) {
        return None;
    }
    let (algorithm, word) = match word.chars().next()? {
        '\u{400}'..='\u{4ff}' => (Algorithm::Russian, word.replace('ё', "е")),
        _ if word.is_ascii() => (Algorithm::English, word),
        _ => {
            let bare: String = word.nfd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}')).collect();
            (Algorithm::English, bare.replace('ß', "ss"))
        }
    };
    Some(hash(&Stemmer::create(algorithm).stem(&word)))
}

/// English words that say nothing of a tool. `on`, `off`, `up`, `out` and `all` tell tools apart, and stay.
#[rustfmt::skip]
pub fn is_stop_word(word: &str) -> bool {
    matches!(
        word,
        "a" | "about" | "also" | "am" | "an" | "and" | "any" | "are" | "as" | "at" | "be" | "been" | "but"
            | "by" | "can" | "could" | "did" | "do" | "does" | "for" | "from" | "had" | "has" | "have" | "he"
            | "her" | "his" | "how" | "i" | "if" | "in" | "into" | "is" | "it" | "its" | "just" | "ll" | "m"
            | "me" | "my" | "need" | "of" | "or" | "our" | "please" | "s" | "she" | "should" | "so" | "some"
            | "t" | "than" | "that" | "the" | "their" | "them" | "then" | "there" | "these" | "they" | "this"
            | "those" | "to" | "ve" | "want" | "was" | "we" | "were" | "what" | "when" | "where" | "which"
            | "who" | "why" | "will" | "with" | "would" | "you" | "your"
    )
}
