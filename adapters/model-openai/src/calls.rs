//! Puts tool calls together from fragments. Servers leave out or repeat `index`, `id` and `name`, so none of them
//! alone tells where a call starts.

use agent_run::ToolCall;
use serde::de::IgnoredAny;

/// What a fragment lacks is empty.
#[derive(Clone, Copy)]
pub struct Fragment<'a> {
    pub index: Option<i64>,
    pub id: &'a str,
    pub name: &'a str,
    pub arguments: &'a str,
}

#[derive(Default)]
pub struct Calls(Vec<(Option<i64>, ToolCall)>);

pub fn is_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

impl Calls {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn start(&mut self, Fragment { index, id, name, arguments }: Fragment<'_>) {
        self.0.push((index, ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() }));
    }

    pub fn add(&mut self, fragment: Fragment<'_>) {
        let is_near = |index| fragment.index.is_none() || index == fragment.index;
        let is_same = |call: &ToolCall| !call.id.is_empty() && call.id == fragment.id;
        let latest = (self.0.iter().rposition(|(index, call)| is_near(*index) && is_same(call)))
            .or_else(|| self.0.iter().rposition(|(index, _)| is_near(*index)));
        let Some((_, call)) = latest.map(|at| &mut self.0[at]) else { return self.start(fragment) };
        // Some servers end by repeating the whole call, which must not run twice.
        if is_same(call) && call.arguments == fragment.arguments && is_object(fragment.arguments) {
            return;
        }
        if fragment.follows(call) {
            return self.start(fragment);
        }
        if call.id.is_empty() {
            call.id = fragment.id.into();
        }
        if call.name != fragment.name {
            call.name += fragment.name;
        }
        call.arguments += fragment.arguments;
    }

    /// Leaves out the empty fragments that some servers send with plain text.
    pub fn into_calls(self) -> Vec<ToolCall> {
        let calls = self.0.into_iter().map(|(_, call)| call);
        calls.filter(|call| !call.name.is_empty() || !call.arguments.is_empty()).collect()
    }
}

impl Fragment<'_> {
    /// Whether it starts a call after `call`, and is not more of it.
    fn follows(&self, call: &ToolCall) -> bool {
        !self.name.is_empty()
            && !call.name.is_empty()
            && ((!self.id.is_empty() && !call.id.is_empty() && self.id != call.id)
                || (self.name != call.name && !call.arguments.is_empty())
                || (self.arguments.trim_start().starts_with('{') && is_object(&call.arguments)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fragments_become_calls() {
        // Each fragment is index|id|name|arguments.
        for (case, fragments, expected) in [
            ("in pieces", r#"0|a|f| 0|||{"x" 0|||:1} 1|b|g|{}"#, r#"a:f{"x":1} b:g{}"#),
            ("interleaved", "0|a|f|{ 1|b|g|{ 0|||} 1|||}", "a:f{} b:g{}"),
            ("interleaved by id", "|a|f|{ |b|g|{ |a||} |b||}", "a:f{} b:g{}"),
            ("all at index 0", "0|a|f|{} 0|b|f| 0|||{}", "a:f{} b:f{}"),
            ("no index and no id", "||f|{} ||f|{} ||g|{ |||}", ":f{} :f{} :g{}"),
            ("one id for all", "0|a|f|{} 1|a|f|{}", "a:f{} a:f{}"),
            ("id and name each time", r#"0|a|f|{"x": 0|a|f|{} 0|a|f|} 0|a|f|"#, r#"a:f{"x":{}}"#),
            ("a new id each time", "0|a|f|{ 0|b||}", "a:f{}"),
            ("a name in pieces", "0|a|get_| 0||time| 0|||{}", "a:get_time{}"),
            ("a late id and name", "0|||{ 0|a|f|}", "a:f{}"),
            ("repeated whole", "0|a|f|{ 0|||} 0|a|f|{}", "a:f{}"),
            ("nothing", "0|||", ""),
        ] {
            let mut calls = Calls::default();
            for fragment in fragments.split(' ') {
                let [index, id, name, arguments] = Vec::from_iter(fragment.split('|'))[..] else {
                    panic!("{case}")
                };
                calls.add(Fragment { index: index.parse().ok(), id, name, arguments });
            }
            let shown =
                calls.into_calls().into_iter().map(|it| format!("{}:{}{}", it.id, it.name, it.arguments));
            assert_eq!(Vec::from_iter(shown).join(" "), expected, "{case}");
        }
    }
}
