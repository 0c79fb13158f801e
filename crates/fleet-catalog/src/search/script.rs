//! What Unicode text needs before it is compared.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// A letter, mark or digit of a script that puts spaces between words.
    Spaced,
    /// A character of a script that does not, or that joins particles to its words as Korean does.
    Unspaced,
    Separator,
}

pub fn class(c: char) -> Class {
    match c {
        _ if !c.is_alphanumeric() && (c.is_ascii() || !is_combining_mark(c)) => Class::Separator,
        // Thai, Lao, Tibetan and Myanmar; Khmer; kana.
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{31ff}' => Class::Unspaced,
        _ if can_be_a_word(c) => Class::Unspaced,
        _ => Class::Spaced,
    }
}

/// Han characters and Hangul syllables.
pub fn can_be_a_word(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// The first `bytes` of `text`, with one spelling for composed, full-width and ligature forms.
pub fn normalize(text: &str, bytes: usize) -> String {
    let text = &text[..text.floor_char_boundary(bytes)];
    if text.is_ascii() { text.into() } else { text.nfkc().take(bytes).collect() }
}

/// The longest stretches of `text` that are of one class, apart from separators, each with its offset.
pub fn runs(text: &str, class: impl Fn(char) -> Class) -> impl Iterator<Item = (usize, Class, &str)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(|c| class(c) != Class::Separator)?;
        let kind = class(text[start..].chars().next()?);
        end = text[start..].find(|c| class(c) != kind).map_or(text.len(), |length| start + length);
        Some((start, kind, &text[start..end]))
    })
}
