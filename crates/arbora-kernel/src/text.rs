//! Text from a server or a model, made fit to show to a person.

use std::fmt::Write as _;

use crate::{Json, Object};

/// Nesting past this is shown as it came, which keeps the work linear.
const PRETTY_DEPTH: usize = 24;

/// Escapes what could drive a terminal, reorder text or hide in it. Line breaks and tabs stay.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let hidden = matches!(
            c,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
        );
        if hidden || (c.is_control() && !matches!(c, '\n' | '\t')) {
            c.encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| write!(out, "\\u{unit:04x}").expect("a string takes any text"));
        } else {
            out.push(c);
        }
    }
    out
}

/// One line of at most `chars` characters.
pub fn shorten(text: &str, chars: usize) -> String {
    let mut words = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let mut line: String = words.by_ref().take(chars).collect();
    if words.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// Indented JSON, with numbers as they were written and strings as they read.
pub fn pretty(json: &Json) -> String {
    let mut out = String::new();
    indent(json, 0, &mut out);
    printable(&out)
}

fn indent(json: &Json, depth: usize, out: &mut String) {
    let (brackets, members): (_, Vec<_>) = match json.bytes()[0] {
        b'{' if depth < PRETTY_DEPTH => (
            "{}",
            Object::split(json)
                .iter()
                .map(|(key, value)| (format!("{}: ", Json::of(&key)), value.clone()))
                .collect(),
        ),
        b'[' if depth < PRETTY_DEPTH => {
            ("[]", json.items().into_iter().flatten().map(|item| (String::new(), item)).collect())
        }
        _ => ("", Vec::new()),
    };
    if members.is_empty() {
        return out
            .push_str(&json.as_str().map_or_else(|| json.to_string(), |text| Json::of(&text).to_string()));
    }
    for (index, (label, value)) in members.iter().enumerate() {
        out.extend([if index == 0 { &brackets[..1] } else { "," }, "\n", &"  ".repeat(depth + 1), label]);
        indent(value, depth + 1, out);
    }
    out.extend(["\n", &"  ".repeat(depth), &brackets[1..]]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pretty_text_hides_nothing_and_rounds_nothing() {
        let json = Json::literal(r#"{"cmd":"\u0072m \u001b[2J\u202e","n":[100000000000000000000001,{}]}"#);
        let shown = "{\n  \"cmd\": \"rm \\u001b[2J\\u202e\",\n  \"n\": [\n    100000000000000000000001,\n    {}\n  ]\n}";
        assert_eq!(pretty(&json), shown);
    }

    #[test]
    fn shortened_text_is_one_bounded_line() {
        assert_eq!(shorten(" a\n  b ", 3), "a b");
        assert_eq!(shorten("один два", 4), "оди…");
    }
}
