//! The loop of a run: answer the calls that are open, fit the context, ask the model.
//!
//! A step's calls are committed before the first of them runs, and each has a key of its own. So after a crash the
//! model is asked again only for a step that had called nothing.

mod memory;
mod release;

use std::{sync::Arc, time::Duration};

use a2a_core::{Artifact, Budget, Chunk, Part, Run, Stop};
use admission::Admission;
use arbora_kernel::{Code, Error, Json, Timestamp};
use memory::recall;

use crate::{
    Agents, Completion, Model, Prompt, ToolCall, Turn, Usage,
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
    /// The profile that answers the checklist, if it can be used.
    pub critic: Option<(String, Arc<dyn Model>)>,
    pub tools: Toolset,
    pub system: Option<Turn>,
    /// The tokens of the instructions and the functions.
    pub fixed: u64,
    pub admission: Admission,
}

impl Setup {
    fn own_model(&self) -> (&str, &dyn Model) {
        (&self.admission.question.model_profile_ref, &*self.model)
    }

    pub fn room(&self) -> u64 {
        self.admission.harness_config.input_tokens.saturating_sub(self.fixed)
    }
}

pub struct Runner<'a> {
    agents: &'a Agents,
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
        agents: &'a Agents,
        run: &'a Run,
        setup: Setup,
        mut checkpoint: Checkpoint,
    ) -> Result<Self, Stop> {
        let context = recall(run, checkpoint.memory.take(), setup.room()).await?;
        checkpoint.memory = Some(context.memory());
        Ok(Self { agents, run, setup, checkpoint, context, counted_until: agents.base.clock.now() })
    }

    pub async fn run(mut self) -> Result<(), Stop> {
        if let Some(item_ref) = &self.checkpoint.held {
            return self.release(item_ref).await;
        }
        let (seconds, clock) = (self.setup.admission.harness_config.max_seconds, &self.agents.base.clock);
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
        let (now, since) = (self.agents.base.clock.now(), self.counted_until);
        self.checkpoint.worked_ms += u64::try_from(now.duration_since(since).as_millis()).unwrap_or(0);
        self.counted_until = now;
        self.run.save(Json::of(&self.checkpoint));
    }

    async fn steps(&mut self) -> Result<(), Stop> {
        loop {
            self.answer_calls().await?;
            self.fit().await?;
            let Completion { text, calls, cut_off, .. } = self.step().await?;
            let is_held = !self.checkpoint.checklist.is_empty();
            if calls.is_empty() && is_held {
                return Box::pin(self.hold(text)).await;
            }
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
            // Text that is in no event would be lost by a crash, so the model never gets it back.
            let text = if is_held { String::new() } else { text };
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

    /// What is left for a run that it delegates to.
    fn allowance(&self) -> Budget {
        let (limits, spent) = (&self.setup.admission.harness_config, &self.checkpoint);
        Budget {
            max_steps: Some(limits.max_steps.saturating_sub(spent.steps).into()),
            max_tokens: Some(limits.max_tokens.saturating_sub(spent.usage.total()) as f64),
            max_seconds: Some(limits.max_seconds.saturating_sub(spent.worked_ms / 1000) as f64),
        }
    }

    async fn answer_calls(&mut self) -> Result<(), Stop> {
        let number = self.context.current.steps_taken();
        self.run.allow(self.allowance());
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
            // What a child has used, its parent no longer has.
            if let Some(child) = self.run.child(&name).await?.as_ref().and_then(Agents::checkpoint) {
                self.checkpoint.usage += child.usage;
            }
            context::cut(&mut content, self.setup.admission.harness_config.tool_result_tokens);
            let answered = Answered { id: call.id.clone(), name: call.name.clone(), ok, content };
            self.run.say(vec![answered.part()]);
            step.results.push(answered);
            self.save();
            self.run.allow(self.allowance());
        }
        Ok(())
    }

    /// Asks the model, and streams its text. A first chunk replaces whatever an earlier try of the step had streamed.
    async fn step(&mut self) -> Result<Completion, Error> {
        self.check_limits()?;
        let turns: Vec<Turn> = self.setup.system.iter().cloned().chain(self.context.turns()).collect();
        let (run, id) = (self.run, format!("text-{}", self.context.current.steps_taken() + 1));
        let is_shown = self.checkpoint.checklist.is_empty();
        let emit = |text: &str, append, last_chunk| {
            if is_shown {
                run.artifact(Chunk {
                    artifact: Artifact::new(&id, vec![Part::text(text)]),
                    append,
                    last_chunk,
                });
            }
        };
        let (mut exists, mut started) = (!std::mem::take(&mut self.context.current.text).is_empty(), 0);
        let mut delta =
            |attempt, text: &str| emit(text, std::mem::replace(&mut started, attempt) == attempt, false);
        let (answer, attempt) = self
            .ask(
                self.setup.own_model(),
                Prompt { turns: &turns, functions: &self.setup.tools.functions },
                &mut delta,
            )
            .await?;
        exists |= started > 0;
        if exists || answer.calls.is_empty() {
            emit(if started == attempt { "" } else { &answer.text }, started == attempt, true);
        }
        self.checkpoint.steps += 1;
        let profile = self.setup.own_model().0.to_owned();
        self.spend(&profile, &turns, context::function_tokens(&self.setup.tools.functions), &answer);
        Ok(answer)
    }

    /// Asks again if the answer breaks off. Attempts are numbered from one, and each is counted from its start, since
    /// one that is cut short still costs.
    async fn ask(
        &self,
        (profile, model): (&str, &dyn Model),
        prompt: Prompt<'_>,
        delta: &mut (impl FnMut(u32, &str) + Send),
    ) -> Result<(Completion, u32), Error> {
        let mut attempt = 1;
        loop {
            self.charge(profile, 1, Usage::default());
            match model.complete(prompt, &mut |text| delta(attempt, text)).await {
                Err(error) if error.retryable && attempt < TRIES => attempt += 1,
                answer => return answer.map(|answer| (answer, attempt)),
            }
        }
    }

    fn charge(&self, profile: &str, requests: u64, used: Usage) {
        self.run.write(usage::charge(
            self.run.caller(),
            profile,
            self.agents.base.clock.now(),
            requests,
            used,
        ));
    }

    /// A server that reports no usage is charged the estimate.
    fn spend(&mut self, profile: &str, turns: &[Turn], function_tokens: u64, answer: &Completion) {
        let used = answer.usage.unwrap_or_else(|| Usage {
            input_tokens: turns.iter().map(turn_tokens).sum::<u64>() + function_tokens,
            output_tokens: tokens(&answer.text)
                + answer.calls.iter().map(|call| tokens(&call.arguments)).sum::<u64>(),
        });
        self.checkpoint.usage += used;
        self.charge(profile, 0, used);
        self.save();
    }
}
