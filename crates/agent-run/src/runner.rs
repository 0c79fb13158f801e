//! The loop of a run: answer the calls that are open, fit the context, ask the model.
//!
//! A step's calls are committed before the first of them runs, and each has a key of its own. So after a crash the
//! model is asked again only for a step that had called nothing.

mod memory;

use std::{sync::Arc, time::Duration};

use a2a_core::{Artifact, Chunk, Part, Run, Stop};
use admission::Admission;
use arbora_durable::Base;
use arbora_kernel::{Code, Error, Json, Timestamp};
use memory::recall;

use crate::{
    Completion, Model, Prompt, ToolCall, Turn, Usage,
    agent::Checkpoint,
    context::{self, Context, tokens, turn_tokens},
    tools::{Toolset, refusal_text, result_text},
    transcript::{Answered, Called, Step},
    usage,
};

/// For an answer that breaks off.
const TRIES: u32 = 3;
const MOST_CALLS: usize = 128;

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
        mut checkpoint: Checkpoint,
    ) -> Result<Self, Stop> {
        let context = recall(run, checkpoint.memory.take(), setup.room()).await?;
        checkpoint.memory = Some(context.memory());
        Ok(Self { base, run, setup, checkpoint, context, counted_until: base.clock.now() })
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
            let Completion { text, calls, cut_off, .. } = self.step().await?;
            if calls.is_empty() {
                self.run.remark(
                    cut_off.then(|| Part::text("The model's answer was cut off.")).into_iter().collect(),
                );
                return Ok(());
            }
            // Calls whose results the model could never read are not made.
            self.check_limits()?;
            let calls = self.identified(calls, cut_off);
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

    /// Gives each call an id that no other in the prompt has. The last call of an answer that was cut off keeps its
    /// arguments as text, which refuses it: they may be whole JSON, and still not all that the model meant.
    fn identified(&self, calls: Vec<ToolCall>, cut_off: bool) -> Vec<Called> {
        let (mut used, last) = (self.context.call_ids(), calls.len());
        let (task, step) = (self.run.ledger().id(), self.context.current.steps_taken() + 1);
        let called = |(ToolCall { mut id, name, arguments }, number)| {
            if id.is_empty() || !used.insert(id.clone()) {
                id = format!("call_{}_{step}_{number}", &task[task.len() - 8..]);
            }
            let parsed = if arguments.trim().is_empty() {
                Ok(Json::EMPTY)
            } else {
                Json::parse(arguments.clone().into())
            };
            let is_whole =
                |json: &Json| json.is_object() && json.check_depth().is_ok() && !(cut_off && number == last);
            let parsed = parsed.ok().map(Json::unquoted_object).filter(is_whole);
            Called { id, name, arguments: parsed.unwrap_or_else(|| Json::of(&arguments)) }
        };
        calls.into_iter().zip(1..=MOST_CALLS).map(called).collect()
    }

    async fn answer_calls(&mut self) -> Result<(), Stop> {
        let number = self.context.current.steps_taken();
        while let Some(step) = self.context.current.steps.last_mut()
            && let [call, ..] = step.unanswered()
        {
            let (name, tools) = (format!("{number}.{}", step.results.len() + 1), &self.setup.tools);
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

    /// Asks the model, and streams its text. A first chunk replaces whatever an earlier try of the step had streamed.
    async fn step(&mut self) -> Result<Completion, Error> {
        self.check_limits()?;
        let turns: Vec<Turn> = self.setup.system.iter().cloned().chain(self.context.turns()).collect();
        let (run, id) = (self.run, format!("text-{}", self.context.current.steps_taken() + 1));
        let emit = |text: &str, append, last_chunk| {
            run.artifact(Chunk { artifact: Artifact::new(&id, vec![Part::text(text)]), append, last_chunk });
        };
        let (mut exists, mut started) = (!std::mem::take(&mut self.context.current.text).is_empty(), 0);
        let mut delta =
            |attempt, text: &str| emit(text, std::mem::replace(&mut started, attempt) == attempt, false);
        let (answer, attempt) =
            self.ask(Prompt { turns: &turns, functions: &self.setup.tools.functions }, &mut delta).await?;
        exists |= started > 0;
        if exists || answer.calls.is_empty() {
            emit(if started == attempt { "" } else { &answer.text }, started == attempt, true);
        }
        self.checkpoint.steps += 1;
        self.spend(&turns, context::function_tokens(&self.setup.tools.functions), &answer);
        Ok(answer)
    }

    /// Asks again if the answer breaks off. Attempts are numbered from one, and each is counted from its start, since
    /// one that is cut short still costs.
    async fn ask(
        &self,
        prompt: Prompt<'_>,
        delta: &mut (impl FnMut(u32, &str) + Send),
    ) -> Result<(Completion, u32), Error> {
        let mut attempt = 1;
        loop {
            self.charge(1, Usage::default());
            match self.setup.model.complete(prompt, &mut |text| delta(attempt, text)).await {
                Err(error) if error.retryable && attempt < TRIES => attempt += 1,
                answer => return answer.map(|answer| (answer, attempt)),
            }
        }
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
