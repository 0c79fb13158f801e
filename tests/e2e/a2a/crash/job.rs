//! One task of the load, and what its client has seen of it.

use std::fmt;

use arbora_tests::*;

use crate::a2a::stage::with;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Read,
    Write,
    Approved,
    Denied,
    /// Nobody decides.
    Ignored,
    Run,
    ApprovedRun,
}

use Kind::*;

impl Kind {
    pub const MIX: [Self; 12] =
        [Read, Read, Write, Write, Write, Write, Approved, Denied, Ignored, Run, Run, ApprovedRun];

    /// The tools that it calls, in order.
    pub fn tools(self) -> &'static [&'static str] {
        match self {
            Read => &["read"],
            Write => &["write"],
            Approved | Denied | Ignored => &["destroy"],
            Run => &["write", "read", "set"],
            ApprovedRun => &["write", "destroy", "set"],
        }
    }

    /// Its last state, unless an effect is uncertain.
    pub fn ending(self) -> &'static str {
        match self {
            Denied => "failed",
            Ignored => "input-required",
            _ => "completed",
        }
    }
}

/// Answers `N A B C` by calling the tools A and B in one step, and C in the next.
pub fn script(request: &Received) -> Completion {
    let text = request.user_text();
    let words: Vec<_> = text.split(' ').collect();
    let params = json!({"n": words[0].parse::<u64>().unwrap()});
    let tools = match request.results().len() {
        0 => &words[1..3],
        2 => &words[3..],
        _ => &[],
    };
    let answer = Completion::new().text("Job ").text(words[0]);
    tools.iter().fold(answer, |answer, tool| answer.act(&format!("lab/{tool}"), params.clone()))
}

pub fn is_final(state: &str) -> bool {
    !["submitted", "working", "input-required"].contains(&state)
}

pub struct Job {
    /// The one argument of its calls, and the name of its context.
    pub n: usize,
    pub kind: Kind,
    pub sent: bool,
    /// A snapshot, and every event after it.
    pub events: Vec<Event>,
}

impl Job {
    pub fn new(n: usize, kind: Kind) -> Self {
        Self { n, kind, sent: false, events: Vec::new() }
    }

    pub fn message(&self) -> Value {
        let message = match self.kind.tools() {
            [tool] => call_message(&format!("lab/{tool}"), json!({"n": self.n})),
            tools => text_message(&format!("{} {}", self.n, tools.join(" "))),
        };
        with(message, "contextId", self.n.to_string())
    }

    pub fn id(&self) -> &str {
        self.events[0].body["task"]["id"].as_str().unwrap()
    }

    pub fn cursor(&self) -> u64 {
        self.events.last().unwrap().id.unwrap()
    }

    /// The plan that it waits for.
    pub fn plan(&self) -> Option<Value> {
        Some(self.awaited("pending_call")?["plan_ref"].take())
    }

    /// The id and the tool of the effect that it waits for.
    pub fn uncertain(&self) -> Option<(String, String)> {
        let effect = self.awaited("uncertain_effect")?;
        Some((effect["effect_id"].as_str()?.into(), effect["op"].as_str()?.replace("lab/", "")))
    }

    fn awaited(&self, name: &str) -> Option<Value> {
        let task = Task::fold(&self.events);
        task["status"]["message"]["parts"].as_array()?.iter().find_map(|part| part["data"].get(name).cloned())
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "job {} ({:?})", self.n, self.kind)
    }
}
