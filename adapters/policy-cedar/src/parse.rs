//! Reads a policy file into rules.

use cedar_policy_core::parser::{Loc, parse_policyset_and_also_return_policy_text};
use miette::Diagnostic;

use crate::rule::{DEPTH, Rule, stack_for};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct ParseError {
    pub file: String,
    pub line: usize,
    pub message: String,
}

/// The rules in the order of the file.
pub fn rules(file: &str, text: &str) -> Result<Vec<Rule>, ParseError> {
    let text = text.trim_start_matches('\u{feff}');
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line = |offset| line_ends.partition_point(|end| *end < offset) + 1;
    let error = |offset, message| ParseError { file: file.into(), line: line(offset), message };
    let start = |place: Option<&Loc>| place.map_or(0, Loc::start);

    let parse = || parse_policyset_and_also_return_policy_text(text, Some(DEPTH)).map_err(Box::new);
    let (_, set) = stacker::grow(stack_for(4 * DEPTH), parse).map_err(|errors| {
        let label = errors.labels().and_then(|mut labels| labels.next());
        let hints = [
            label.as_ref().and_then(|label| label.label()).map(String::from),
            errors.help().map(|help| help.to_string()),
        ];
        let message = hints
            .into_iter()
            .flatten()
            .fold(errors.to_string(), |message, hint| format!("{message}; {hint}"));
        // Cedar quotes the token that it stopped at, and a string there may be a secret.
        let message = message.split('"').step_by(2).collect::<Vec<_>>().join("\"…\"");
        error(label.map_or(0, |label| label.offset()), message)
    })?;
    if let Some(offset) = set.templates().map(|template| start(template.loc())).min() {
        return Err(error(
            offset,
            "a template is never linked here; replace each `?` slot with an entity".into(),
        ));
    }
    let mut rules: Vec<Rule> = set
        .into_policies()
        .map(|policy| {
            let offset = start(policy.loc());
            Rule::new(policy, offset, format!("{file}:{}", line(offset)))
        })
        .collect();
    rules.sort_by_key(|rule| rule.offset);
    Ok(rules)
}
