//! Keeps a prompt within its budget.
//!
//! No tokenizer fits every model, so a token is reckoned as three bytes, which overestimates prose and code.

use std::collections::{BTreeMap, HashSet, VecDeque};

use arbora_kernel::{Json, text::shorten};
use serde::{Deserialize, Serialize};

use crate::{
    Function, Input, Turn,
    transcript::{Exchange, Step},
};

const TOKEN_BYTES: u64 = 3;
const TURN_TOKENS: u64 = 8;
const IMAGE_TOKENS: u64 = 1000;
/// They are stored with each commit of a run.
const MOST_NOTES_TOKENS: u64 = 2000;
const CUT: &str = "\n[…cut]";
const LEFT_OUT: Json = Json::literal(r#"{"arguments":"too long to repeat"}"#);
const NOTES: &str = "Notes on earlier turns, which no longer fit:\n";

pub fn tokens(text: &str) -> u64 {
    (text.len() as u64).div_ceil(TOKEN_BYTES)
}

pub fn input_tokens(inputs: &[Input]) -> u64 {
    inputs
        .iter()
        .map(|input| if let Input::Text(text) = input { tokens(text) } else { IMAGE_TOKENS })
        .sum::<u64>()
        + TURN_TOKENS
}

pub fn function_tokens(functions: &[Function]) -> u64 {
    let one = |function: &Function| {
        tokens(&function.name) + tokens(&function.description) + tokens(&function.parameters.text())
    };
    functions.iter().map(|function| one(function) + TURN_TOKENS).sum()
}

pub fn turn_tokens(turn: &Turn) -> u64 {
    match turn {
        Turn::User(inputs) => input_tokens(inputs),
        Turn::System(text) => tokens(text) + TURN_TOKENS,
        Turn::Tool { call_id, text } => tokens(call_id) + tokens(text) + TURN_TOKENS,
        Turn::Assistant { text, calls } => {
            let calls = calls
                .iter()
                .map(|call| tokens(&call.id) + tokens(&call.name) + tokens(&call.arguments) + TURN_TOKENS);
            tokens(text) + calls.sum::<u64>() + TURN_TOKENS
        }
    }
}

pub fn size(turns: impl Iterator<Item = Turn>) -> u64 {
    turns.map(|turn| turn_tokens(&turn)).sum()
}

fn bytes(tokens: u64) -> usize {
    usize::try_from(tokens.saturating_mul(TOKEN_BYTES)).unwrap_or(usize::MAX)
}

/// Keeps the start of `text`, and says that it was cut.
pub fn cut(text: &mut String, tokens: u64) {
    if text.len() > bytes(tokens) {
        text.truncate(text.floor_char_boundary(bytes(tokens).saturating_sub(CUT.len())));
        text.push_str(CUT);
    }
}

/// `text` in pieces of at most `tokens`.
pub fn pieces(mut text: &str, tokens: u64) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(bytes(tokens).max(4)));
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

/// What was shed from a context, and the notes that stand for it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    notes: String,
    /// The latest task that went whole. All before it went too.
    dropped: Option<String>,
    /// How many steps each later task has lost.
    shed: BTreeMap<String, usize>,
}

impl Memory {
    /// Sheds from a task what was shed before. Returns whether anything of it is left.
    pub fn keeps(&self, exchange: &mut Exchange) -> bool {
        exchange.shed(self.shed.get(&exchange.task_id).copied().unwrap_or(0));
        self.dropped.as_ref() != Some(&exchange.task_id)
    }
}

/// What a run shows its model.
pub struct Context {
    /// Oldest first.
    pub earlier: VecDeque<Exchange>,
    pub current: Exchange,
    /// Stands for what was shed.
    notes: String,
    dropped: Option<String>,
    /// For all but the instructions and the functions.
    room: u64,
}

impl Context {
    pub fn new(earlier: VecDeque<Exchange>, current: Exchange, memory: Memory, room: u64) -> Self {
        let mut context = Self { earlier, current, notes: String::new(), dropped: memory.dropped, room };
        context.set_notes(&memory.notes);
        context
    }

    fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.earlier.iter().chain([&self.current])
    }

    pub fn memory(&self) -> Memory {
        let shed = self.exchanges().filter(|exchange| exchange.shed > 0);
        let shed = shed.map(|exchange| (exchange.task_id.clone(), exchange.shed)).collect();
        Memory { notes: self.notes.clone(), dropped: self.dropped.clone(), shed }
    }

    pub fn call_ids(&self) -> HashSet<String> {
        let steps = self.exchanges().flat_map(|exchange| &exchange.steps);
        steps.flat_map(|step| &step.calls).map(|call| call.id.clone()).collect()
    }

    pub fn notes(&self) -> &str {
        &self.notes
    }

    /// How much the notes may take.
    pub fn notes_tokens(&self) -> u64 {
        (self.room.saturating_sub(input_tokens(&self.current.request)) / 8)
            .saturating_sub(tokens(NOTES))
            .min(MOST_NOTES_TOKENS)
    }

    /// Keeps their end, which is the latest.
    pub fn set_notes(&mut self, notes: &str) {
        self.notes =
            notes[notes.ceil_char_boundary(notes.len().saturating_sub(bytes(self.notes_tokens())))..].into();
    }

    pub fn turns(&self) -> impl Iterator<Item = Turn> {
        // The notes derive from tools' results, so they get no more authority than a user's words.
        let notes = (!self.notes.is_empty()).then(|| Input::Text([NOTES, &self.notes].concat()));
        let request = Turn::User(notes.into_iter().chain(self.current.request.iter().cloned()).collect());
        self.earlier.iter().flat_map(Exchange::turns).chain([request]).chain(self.current.step_turns())
    }

    pub fn fits(&self, limit: u64) -> bool {
        size(self.turns()) <= limit.min(self.room)
    }

    /// Sheds until `target` leaves room for the notes: the steps of earlier tasks, then those tasks, then this task's
    /// older steps, and last the latest step. Returns the tasks and steps that went, oldest first.
    pub fn shed(&mut self, target: u64) -> Vec<Exchange> {
        let noted = if self.notes.is_empty() { 0 } else { tokens(NOTES) + tokens(&self.notes) };
        let reserved = (self.notes_tokens() + tokens(NOTES)).saturating_sub(noted);
        let (used, mut shed) = (size(self.turns()) + reserved, Vec::new());
        let mut excess = used.saturating_sub(target.min(self.room));
        for exchange in self.earlier.iter_mut().filter(|exchange| !exchange.steps.is_empty()) {
            if excess > 0 {
                excess = excess.saturating_sub(size(shed.push_mut(exchange.shed(usize::MAX)).step_turns()));
            }
        }
        while let Some(exchange) = self.earlier.pop_front_if(|_| excess > 0) {
            self.dropped = Some(exchange.task_id.clone());
            excess = excess.saturating_sub(size(shed.push_mut(exchange).turns()));
        }
        while excess > 0 && self.current.steps.len() > 1 {
            excess = excess.saturating_sub(size(shed.push_mut(self.current.shed(1)).step_turns()));
        }
        // Only the budget itself is worth the latest step: first what the model wrote, then the ends of its results.
        let over = |context: &Self| (size(context.turns()) + reserved).saturating_sub(context.room);
        let (excess, share) = (over(self), self.room / 8);
        if let Some(Step { text, calls, .. }) = self.current.steps.last_mut().filter(|_| excess > 0) {
            cut(text, share);
            let each = share / calls.len().max(1) as u64;
            calls
                .iter_mut()
                .filter(|call| tokens(&call.arguments.text()) > each)
                .for_each(|call| call.arguments = LEFT_OUT);
        }
        let excess = over(self);
        if let Some(Step { results, .. }) = self.current.steps.last_mut().filter(|_| excess > 0) {
            let kept =
                results.iter().map(|result| tokens(&result.content)).sum::<u64>().saturating_sub(excess);
            let each = kept / results.len().max(1) as u64;
            results.iter_mut().for_each(|result| cut(&mut result.content, each));
        }
        if over(self) > 0 {
            shed.push(self.current.shed(1));
        }
        shed
    }
}

/// Shed turns as text. Without `whole` it only names the calls, so that the model does not make them again.
pub fn recount(shed: &[Exchange], whole: bool) -> String {
    let mut text = String::new();
    for exchange in shed {
        for input in exchange.request.iter().filter(|_| whole) {
            text.extend(["User: ", if let Input::Text(said) = input { said } else { "[an image]" }, "\n"]);
        }
        for (call, result) in exchange.steps.iter().flat_map(|step| step.calls.iter().zip(&step.results)) {
            let (arguments, ended) = (call.arguments.text(), if result.ok { "ok" } else { "failed" });
            text.push_str(&match whole {
                true => format!("Called {} {arguments}: {}\n", call.name, result.content),
                false => format!("Called {} {}: {ended}\n", call.name, shorten(&arguments, 120)),
            });
        }
        if whole && !exchange.text.is_empty() {
            text.extend(["Assistant: ", &exchange.text, "\n"]);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::transcript::{Answered, Called};

    fn exchange((request, steps): (usize, Vec<Vec<usize>>)) -> Exchange {
        let step = |results: Vec<usize>| {
            let (id, name) = (String::from("id"), String::from("act"));
            let calls =
                vec![Called { id: id.clone(), name: name.clone(), arguments: Json::EMPTY }; results.len()];
            let result =
                |chars| Answered {
                    id: id.clone(), name: name.clone(), ok: true, content: "é".repeat(chars)
                };
            Step { text: String::new(), calls, results: results.into_iter().map(result).collect() }
        };
        Exchange {
            request: vec![Input::Text("r".repeat(request))],
            steps: steps.into_iter().map(step).collect(),
            text: "a".into(),
            ..Exchange::default()
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn shedding_fits_the_budget_and_keeps_the_request_and_the_latest_step(
            earlier in vec((0..3000usize, vec(vec(0..3000usize, 1..4), 0..4)), 0..5),
            current in (0..900usize, vec(vec(0..3000usize, 1..4), 0..6)),
            room in 700..6000u64,
        ) {
            let current = exchange(current);
            let mut context = Context::new(earlier.into_iter().map(exchange).collect(), current.clone(), Memory::default(), room);
            let shed = context.shed(room);
            context.set_notes(&recount(&shed, true));
            prop_assert!(context.fits(room), "{} tokens in {room}", size(context.turns()));
            prop_assert_eq!(&context.current.request, &current.request);
            let latest = |exchange: &Exchange| exchange.steps.last().map(|step| step.results.len());
            prop_assert_eq!(latest(&context.current), latest(&current));
        }
    }
}
