//! The loop of a run: answer the calls that are open, fit the context, ask the model.
//!
//! A step's calls are committed before the first of them runs, and each has a key of its own. So after a crash the
//! model is asked again only for a step that had called nothing.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use a2a_core::{Artifact, Chunk, Part, Run, Stop};
use admission::{Admission, ContextPolicy};
use arbora_durable::Base;
use arbora_kernel::{Code, Error, Json, Timestamp};

use crate::{
    Completion, Input, Model, Prompt, ToolCall, Turn, Usage,
    agent::Checkpoint,
    context::{self, Context, tokens, turn_tokens},
    tools::{Toolset, refusal_text, result_text},
    transcript::{Answered, Called, Exchange, Step},
    usage,
};

/// For an answer that breaks off.
const TRIES: u32 = 3;
const MOST_CALLS: usize = 128;
/// How many contexts' worth of earlier tasks is read, since shedding their steps makes room for more.
const EARLIER_CONTEXTS: u64 = 4;
const SUMMARIZE: &str = "Rewrite the notes so that they also cover the further turns. Keep facts, names, decisions and \
    which calls were made. Answer with the notes alone, and briefly.";

/// What admission and the declaration fix for a run.
pub struct Setup {
    pub model: Arc<dyn Model>,
    pub tools: Toolset,
    pub system: Option<Turn>,
    /// The tokens of the instructions and the functions.
    pub fixed: u64,
    pub admission: Admission,
}

impl Setup {
    pub fn room(&self) -> u64 {
        self.admission.harness_config.input_tokens.saturating_sub(self.fixed)
    }
}

pub struct Runner<'a> {
    base: &'a Base,
    run: &'a Run,
    setup: Setup,
    checkpoint: Checkpoint,
    context: Context,
    /// The steps that called tools, those that were shed included.
    steps: usize,
    counted_until: Timestamp,
}

fn exceeded(limit: &str, value: u64) -> Error {
    Error::new(Code::RunLimitExceeded, format!("the run reached its limit: {limit} is {value}"))
        .with("limit", limit)
}

impl<'a> Runner<'a> {
    pub async fn resume(
        base: &'a Base,
        run: &'a Run,
        setup: Setup,
        checkpoint: Checkpoint,
    ) -> Result<Self, Stop> {
        let current = Exchange::of(run.ledger().events().await.map_err(|_| Stop::Interrupted)?);
        let (mut earlier, mut read) = (VecDeque::new(), 0);
        let take = |_: &_, events| {
            earlier.push_front(Exchange::of(events));
            read += context::size(earlier[0].turns());
            read < setup.room().saturating_mul(EARLIER_CONTEXTS)
        };
        run.earlier(take).await?;
        let (steps, context) = (current.steps.len(), Context::new(earlier, current, setup.room()));
        Ok(Self { base, run, setup, checkpoint, context, steps, counted_until: base.clock.now() })
    }

    pub async fn run(mut self) -> Result<(), Stop> {
        let (seconds, clock) = (self.setup.admission.harness_config.max_seconds, &self.base.clock);
        let left =
            Duration::from_secs(seconds).saturating_sub(Duration::from_millis(self.checkpoint.worked_ms));
        let end = tokio::select! {
            biased;
            () = clock.sleep(left) => Err(exceeded("max_seconds", seconds).into()),
            end = self.steps() => end,
        };
        self.save();
        end
    }

    fn save(&mut self) {
        let (now, since) = (self.base.clock.now(), self.counted_until);
        self.checkpoint.worked_ms += u64::try_from(now.duration_since(since).as_millis()).unwrap_or(0);
        self.counted_until = now;
        self.run.save(Json::of(&self.checkpoint));
    }

    async fn steps(&mut self) -> Result<(), Stop> {
        loop {
            self.answer_calls().await?;
            self.fit().await?;
            let Completion { text, mut calls, cut_off, .. } = self.step().await?;
            // The last call's arguments may be whole JSON, and still not all that the model meant.
            calls.pop_if(|_| cut_off);
            if calls.is_empty() {
                self.run.remark(
                    cut_off.then(|| Part::text("The model's answer was cut off.")).into_iter().collect(),
                );
                return Ok(());
            }
            // Calls whose results the model could never read are not made.
            self.check_limits()?;
            self.steps += 1;
            let calls = identified(calls, self.steps);
            self.run.say(calls.iter().map(Called::part).collect());
            self.context.current.steps.push(Step { text, calls, results: Vec::new() });
        }
    }

    fn check_limits(&self) -> Result<(), Error> {
        let (limits, spent) = (&self.setup.admission.harness_config, &self.checkpoint);
        if spent.steps >= limits.max_steps {
            return Err(exceeded("max_steps", limits.max_steps.into()));
        }
        if spent.usage.total() >= limits.max_tokens {
            return Err(exceeded("max_tokens", limits.max_tokens));
        }
        Ok(())
    }

    async fn answer_calls(&mut self) -> Result<(), Stop> {
        while let Some(step) = self.context.current.steps.last_mut()
            && let [call, ..] = step.unanswered()
        {
            let (name, tools) = (format!("{}.{}", self.steps, step.results.len() + 1), &self.setup.tools);
            let (ok, mut content) = match tools.resolve(call) {
                Ok((op, params)) => {
                    result_text(&self.run.call(&name, &op, params, Some(tools.subset.clone())).await?)
                }
                Err(refusal) => (false, refusal_text(&refusal)),
            };
            context::cut(&mut content, self.setup.admission.harness_config.tool_result_tokens);
            let answered = Answered { id: call.id.clone(), name: call.name.clone(), ok, content };
            self.run.say(vec![answered.part()]);
            step.results.push(answered);
            self.save();
        }
        Ok(())
    }

    async fn fit(&mut self) -> Result<(), Error> {
        let (config, room) = (&self.setup.admission.harness_config, self.setup.room());
        let threshold =
            config.summarize_threshold_tokens.filter(|_| config.context_policy == ContextPolicy::Summarize);
        let threshold = threshold.map(|tokens| tokens.saturating_sub(self.setup.fixed));
        if self.context.fits(threshold.unwrap_or(room)) {
            return Ok(());
        }
        // A summary costs a request, so it makes room for several steps.
        let shed = self.context.shed(threshold.map_or(room, |tokens| tokens / 2));
        let recounted = context::recount(&shed, threshold.is_some());
        if threshold.is_some() {
            self.summarize(&recounted).await?;
        } else {
            self.context.set_notes(&[self.context.notes(), &recounted].concat());
        }
        let budget = self.setup.admission.question.context_budget_tokens;
        self.context.fits(room).then_some(()).ok_or_else(|| exceeded("context_budget_tokens", budget))
    }

    async fn summarize(&mut self, turns: &str) -> Result<(), Error> {
        for piece in context::pieces(turns, self.setup.admission.harness_config.input_tokens / 2) {
            self.check_limits()?;
            let text = format!("Notes:\n{}\n\nFurther turns:\n{piece}", self.context.notes());
            let turns = [Turn::System(SUMMARIZE.into()), Turn::User(vec![Input::Text(text)])];
            let mut summary = self.ask(Prompt { turns: &turns, functions: &[] }, &mut |_| {}).await?;
            self.spend(&turns, 0, &summary);
            context::cut(&mut summary.text, self.context.notes_tokens());
            self.context.set_notes(&summary.text);
        }
        Ok(())
    }

    /// Asks the model, and streams its text. A first chunk replaces whatever an earlier try of the step had streamed.
    async fn step(&mut self) -> Result<Completion, Error> {
        self.check_limits()?;
        let turns: Vec<Turn> = self.setup.system.iter().cloned().chain(self.context.turns()).collect();
        let (run, id) = (self.run, format!("text-{}", self.steps + 1));
        let emit = |text: &str, append, last_chunk| {
            run.artifact(Chunk { artifact: Artifact::new(&id, vec![Part::text(text)]), append, last_chunk });
        };
        let (mut exists, mut tries) = (!std::mem::take(&mut self.context.current.text).is_empty(), 0);
        loop {
            let (mut started, prompt) =
                (false, Prompt { turns: &turns, functions: &self.setup.tools.functions });
            let mut delta = |text: &str| emit(text, std::mem::replace(&mut started, true), false);
            let answer = self.ask(prompt, &mut delta).await;
            (exists, tries) = (exists || started, tries + 1);
            match answer {
                Err(error) if error.retryable && tries < TRIES => {}
                Err(error) => return Err(error),
                Ok(answer) => {
                    if exists || answer.calls.is_empty() {
                        emit(if started { "" } else { &answer.text }, started, true);
                    }
                    self.checkpoint.steps += 1;
                    self.spend(&turns, context::function_tokens(&self.setup.tools.functions), &answer);
                    return Ok(answer);
                }
            }
        }
    }

    /// A request counts from its start, since one that is cut short still costs.
    async fn ask(
        &self,
        prompt: Prompt<'_>,
        delta: &mut (dyn for<'t> FnMut(&'t str) + Send),
    ) -> Result<Completion, Error> {
        self.charge(1, Usage::default());
        self.setup.model.complete(prompt, delta).await
    }

    fn charge(&self, requests: u64, used: Usage) {
        let profile = &self.setup.admission.question.model_profile_ref;
        self.run.write(usage::charge(self.run.caller(), profile, self.base.clock.now(), requests, used));
    }

    /// A server that reports no usage is charged the estimate.
    fn spend(&mut self, turns: &[Turn], function_tokens: u64, answer: &Completion) {
        let used = answer.usage.unwrap_or_else(|| Usage {
            input_tokens: turns.iter().map(turn_tokens).sum::<u64>() + function_tokens,
            output_tokens: tokens(&answer.text)
                + answer.calls.iter().map(|call| tokens(&call.arguments)).sum::<u64>(),
        });
        self.checkpoint.usage += used;
        self.charge(0, used);
        self.save();
    }
}

/// Gives each call an id of its own, where the model did not.
fn identified(calls: Vec<ToolCall>, step: usize) -> Vec<Called> {
    let mut all: Vec<Called> = Vec::new();
    for ToolCall { id, name, arguments } in calls.into_iter().take(MOST_CALLS) {
        let is_usable = !id.is_empty() && all.iter().all(|other| other.id != id);
        let parsed =
            if arguments.trim().is_empty() { Ok(Json::EMPTY) } else { Json::parse(arguments.clone().into()) };
        let parsed = parsed
            .ok()
            .map(Json::unquoted_object)
            .filter(|json| json.is_object() && json.check_depth().is_ok());
        let id = if is_usable { id } else { format!("call_{step}_{}", all.len() + 1) };
        all.push(Called { id, name, arguments: parsed.unwrap_or_else(|| Json::of(&arguments)) });
    }
    all
}
