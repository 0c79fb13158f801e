//! What a run remembers of its context. Its checkpoint says what was shed, so the next turn or task goes on from there.

use std::collections::VecDeque;

use a2a_core::{Ledger, Run, Stop};
use admission::ContextPolicy;
use arbora_kernel::Error;

use super::{Runner, exceeded};
use crate::{
    Agents, Input, Prompt, Turn,
    context::{self, Context, Memory},
    transcript::Exchange,
};

/// Bounds what is read of tasks that no run has seen yet, such as single calls, in contexts' worth.
const UNSEEN_CONTEXTS: u64 = 4;
const SUMMARIZE: &str = "Rewrite the notes so that they also cover the further turns. Keep facts, names, decisions and \
    which calls were made. Answer with the notes alone, and briefly.";

/// With no memory of its own yet, a run takes that of the latest run before it.
pub async fn recall(run: &Run, mut memory: Option<Memory>, room: u64) -> Result<Context, Stop> {
    let mut current =
        Exchange::of(run.ledger().id(), run.ledger().events().await.map_err(|_| Stop::Interrupted)?);
    let (mut earlier, mut read) = (VecDeque::new(), 0);
    let take = |ledger: &Ledger, events| {
        memory = memory.take().or_else(|| Agents::checkpoint(ledger)?.memory);
        let mut exchange = Exchange::of(ledger.id(), events);
        if memory.as_ref().is_some_and(|memory| !memory.keeps(&mut exchange)) {
            return false;
        }
        read += context::size(exchange.turns());
        earlier.push_front(exchange);
        read < room.saturating_mul(UNSEEN_CONTEXTS)
    };
    run.earlier(take).await?;
    let memory = memory.unwrap_or_default();
    memory.keeps(&mut current);
    Ok(Context::new(earlier, current, memory, room))
}

impl Runner<'_> {
    pub(super) async fn fit(&mut self) -> Result<(), Error> {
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
        self.checkpoint.memory = Some(self.context.memory());
        self.save();
        let budget = self.setup.admission.question.context_budget_tokens;
        self.context.fits(room).then_some(()).ok_or_else(|| exceeded("context_budget_tokens", budget))
    }

    async fn summarize(&mut self, turns: &str) -> Result<(), Error> {
        for piece in context::pieces(turns, self.setup.admission.harness_config.input_tokens / 2) {
            self.check_limits()?;
            let text = format!("Notes:\n{}\n\nFurther turns:\n{piece}", self.context.notes());
            let turns = [Turn::System(SUMMARIZE.into()), Turn::User(vec![Input::Text(text)])];
            let (mut summary, _) = self
                .ask(self.setup.own_model(), Prompt { turns: &turns, functions: &[] }, &mut |_, _| {})
                .await?;
            let profile = self.setup.own_model().0.to_owned();
            self.spend(&profile, &turns, 0, &summary);
            context::cut(&mut summary.text, self.context.notes_tokens());
            self.context.set_notes(&summary.text);
        }
        Ok(())
    }
}
