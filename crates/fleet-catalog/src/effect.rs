use arbora_kernel::{Effect, Json, Object};

/// A tool that says nothing of its effect is destructive if one of these is a word of its name.
pub const DESTRUCTIVE_WORDS: [&str; 19] = [
    "bash",
    "del",
    "delete",
    "destroy",
    "drop",
    "erase",
    "eval",
    "exec",
    "execute",
    "kill",
    "purge",
    "remove",
    "reset",
    "rm",
    "rmdir",
    "shell",
    "terminate",
    "truncate",
    "wipe",
];

pub(crate) fn classify(name: &str, annotations: &Object) -> Effect {
    let hint = |key| annotations.get(key).filter(|hint| !hint.is_null()).map(Json::is_true);
    match (hint("readOnlyHint"), hint("destructiveHint")) {
        (Some(true), _) => Effect::Read,
        (_, Some(true)) => Effect::Destructive,
        (None, None) if words(name).split(' ').any(|word| DESTRUCTIVE_WORDS.contains(&word)) => {
            Effect::Destructive
        }
        _ => Effect::Write,
    }
}

/// `HTTPDelete_v2` is `http delete v`.
fn words(name: &str) -> String {
    let (bytes, mut words) = (name.as_bytes(), String::new());
    for (at, byte) in bytes.iter().enumerate() {
        let lower = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_lowercase);
        if byte.is_ascii_uppercase() && (lower(at.wrapping_sub(1)) || lower(at + 1)) {
            words.push(' ');
        }
        words.push(if byte.is_ascii_alphabetic() { byte.to_ascii_lowercase().into() } else { ' ' });
    }
    words
}

#[cfg(test)]
mod tests {
    use Effect::{Destructive, Read, Write};

    use super::*;

    #[test]
    fn annotations_decide_and_then_the_words_of_the_name() {
        for (name, annotations, effect) in [
            ("delete_file", r#"{"readOnlyHint":true,"destructiveHint":true}"#, Read),
            ("save", r#"{"destructiveHint":true}"#, Destructive),
            ("delete_draft", r#"{"destructiveHint":false}"#, Write),
            ("get_balance", "{}", Write),
            ("get_balance", r#"{"readOnlyHint":"true"}"#, Write),
            ("delete_file", r#"{"title":"Delete"}"#, Destructive),
            ("dropTable", "{}", Destructive),
            ("HTTPDelete2", "{}", Destructive),
            ("db.RESET-all", "{}", Destructive),
            ("dropbox_list_skills_preset", "{}", Write),
        ] {
            assert_eq!(
                classify(name, &Object::split(&Json::literal(annotations))),
                effect,
                "{name} {annotations}"
            );
        }
    }
}
