//! Finds where a JSON value ends, and checks it on the way. This is all the reading that a relayed result gets,
//! and for a large one it is most of the cost of the call. Each function takes an offset and gives the one after
//! what it read, or none for text that is not JSON. UTF-8 is for the caller to check.

/// The bytes that stand for themselves in a string.
static PLAIN: [bool; 256] = {
    let (mut plain, mut byte) = ([false; 256], b' ' as usize);
    while byte < 256 {
        plain[byte] = byte != b'"' as usize && byte != b'\\' as usize;
        byte += 1;
    }
    plain
};

#[inline]
pub fn space(text: &[u8], mut at: usize) -> usize {
    while let Some(&byte @ ..=b' ') = text.get(at)
        && matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
    {
        at += 1;
    }
    at
}

#[inline]
fn byte(text: &[u8], at: usize, wanted: u8) -> Option<usize> {
    (text.get(at) == Some(&wanted)).then_some(at + 1)
}

#[inline(always)]
fn string(text: &[u8], at: usize) -> Option<usize> {
    let mut at = byte(text, at, b'"')?;
    loop {
        while PLAIN[usize::from(*text.get(at)?)] {
            at += 1;
        }
        at += match (text[at], text.get(at + 1)) {
            (b'"', _) => return Some(at + 1),
            (b'\\', Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't')) => 2,
            (b'\\', Some(b'u')) if text.get(at + 2..at + 6)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
    }
}

#[inline]
fn digits(text: &[u8], start: usize) -> Option<usize> {
    let count = text.get(start..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then_some(start + count)
}

#[inline]
fn number(text: &[u8], at: usize) -> Option<usize> {
    let at = byte(text, at, b'-').unwrap_or(at);
    let mut at = byte(text, at, b'0').or_else(|| digits(text, at))?;
    if text.get(at) == Some(&b'.') {
        at = digits(text, at + 1)?;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        at = digits(text, at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

/// A member's name and its colon. Gives the end of the name and the start of the value.
#[inline(always)]
fn name(text: &[u8], at: usize) -> Option<(usize, usize)> {
    let end = string(text, at)?;
    Some((end, space(text, byte(text, space(text, end), b':')?)))
}

/// Any value, at any depth: what is open is kept on the heap.
pub fn value(text: &[u8], at: usize) -> Option<usize> {
    value_within(text, at, usize::MAX)
}

/// A value that is inside at most `depth` objects and arrays that hold something.
#[inline]
pub fn value_within(text: &[u8], mut at: usize, depth: usize) -> Option<usize> {
    let mut closers = Vec::new();
    loop {
        let word = |word: &[u8]| text[at..].starts_with(word).then_some(at + word.len());
        at = match *text.get(at)? {
            b'"' => string(text, at)?,
            opener @ (b'{' | b'[') => {
                let (closer, inside) = (if opener == b'{' { b'}' } else { b']' }, space(text, at + 1));
                if text.get(inside) != Some(&closer) {
                    (closers.len() < depth).then(|| closers.push(closer))?;
                    at = if closer == b'}' { name(text, inside)?.1 } else { inside };
                    continue;
                }
                inside + 1
            }
            b't' => word(b"true")?,
            b'f' => word(b"false")?,
            b'n' => word(b"null")?,
            _ => number(text, at)?,
        };
        loop {
            let Some(&closer) = closers.last() else { return Some(at) };
            at = space(text, at);
            if let Some(next) = byte(text, at, b',').map(|next| space(text, next)) {
                at = if closer == b'}' { name(text, next)?.1 } else { next };
                break;
            }
            at = byte(text, at, closer)?;
            closers.pop();
        }
    }
}

/// An object. `member` gets the span of each quoted name and the start of its value, and gives the value's end.
pub fn object(
    text: &[u8],
    at: usize,
    mut member: impl FnMut(std::ops::Range<usize>, usize) -> Option<usize>,
) -> Option<usize> {
    let mut at = space(text, byte(text, at, b'{')?);
    if let Some(end) = byte(text, at, b'}') {
        return Some(end);
    }
    loop {
        let (name_end, start) = name(text, at)?;
        at = space(text, member(at..name_end, start)?);
        match byte(text, at, b',') {
            Some(next) => at = space(text, next),
            None => return byte(text, at, b'}'),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        sample::{Index, select},
        test_runner::RngSeed,
    };
    use serde_json::value::RawValue;

    use super::*;

    const SAMPLE: &str =
        r#" {"a\u00e9\n\"":[0,-1.5e+3,20E1,true,false,null,"\\",[],{ }], "b" : {"c":[[1] , {"d":""}]}} "#;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_accepts_exactly_what_serde_json_does(
            edits in prop::collection::vec((any::<Index>(), 0..4, select(&b"{}[],:\"\\ \n\x01-+.019eEutn"[..])), 0..3),
        ) {
            let mut text = SAMPLE.as_bytes().to_vec();
            for (place, edit, byte) in edits {
                let at = place.index(text.len());
                match edit {
                    0 => text[at] = byte,
                    1 => text.insert(at, byte),
                    2 if text.len() > 1 => drop(text.remove(at)),
                    _ => text.truncate(at + 1),
                }
            }
            let (start, expected) = (space(&text, 0), serde_json::from_slice::<&RawValue>(&text).ok());
            let is_whole = |end: Option<usize>| end.is_some_and(|end| space(&text, end) == text.len());
            prop_assert_eq!(is_whole(value(&text, start)), expected.is_some());
            let members = object(&text, start, |_, at| value(&text, at));
            prop_assert_eq!(is_whole(members), expected.is_some_and(|raw| raw.get().starts_with('{')));
        }
    }
}
