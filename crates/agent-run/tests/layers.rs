//! The model's runner against the suite that any runner must pass.

use std::{collections::BTreeSet, sync::Arc};

use a2a_core::testing::{Rig, layers};
use admission::Approvals;
use agent_run::{Agents, Completion, Declaration, Model, ModelProfile, Prompt, Roster, ToolCall, Turn};
use arbora_invoke::async_trait;
use arbora_kernel::{Error, store::StoreError};
use fleet_runtime::{Definitions, Events, Fleet, Globs, Launcher, ServerSpec, ToolServer};

/// Makes the next call that its prompt has no result for.
struct Scripted(layers::Script);

#[async_trait]
impl Model for Scripted {
    async fn complete(
        &self,
        prompt: Prompt<'_>,
        delta: &mut (dyn for<'t> FnMut(&'t str) + Send),
    ) -> Result<Completion, Error> {
        let answered = prompt.turns.iter().filter(|turn| matches!(turn, Turn::Tool { .. })).count();
        let Some((op, params)) = self.0.calls.get(answered) else {
            self.0.answer.split_inclusive(' ').for_each(delta);
            return Ok(Completion { text: self.0.answer.into(), ..Completion::default() });
        };
        let call = ToolCall {
            id: String::new(),
            name: "act".into(),
            arguments: format!(r#"{{"op":"{op}","params":{params}}}"#),
        };
        Ok(Completion { calls: vec![call], ..Completion::default() })
    }
}

struct NoServers;

#[async_trait]
impl Launcher for NoServers {
    async fn launch(&self, _: &ServerSpec, _: Arc<dyn Events>) -> Result<Arc<dyn ToolServer>, String> {
        Err("none is configured".into())
    }
}

#[async_trait]
impl Definitions for NoServers {
    async fn changed(&self, _: &BTreeSet<String>) -> Result<(), StoreError> {
        Ok(())
    }
}

#[tokio::test]
async fn the_model_runner_keeps_to_the_layers() {
    layers::check(&|rig: &Rig, script| {
        let profile = ModelProfile {
            model: Ok(Arc::new(Scripted(script))),
            display_name: "Scripted".into(),
            provider: "test".into(),
            context_tokens: 8000,
            max_output_tokens: None,
            tenants: None,
        };
        let agent = Declaration { tools: Globs::new(["*"]).unwrap(), discover: true, ..Declaration::new("") };
        let roster = Roster {
            models: [("default".into(), profile)].into(),
            agents: [("fleet".into(), agent.into())].into(),
            ..Roster::default()
        };
        let fleet = Fleet::new(rig.base.clone(), Arc::new(NoServers), Arc::new(NoServers));
        let agents =
            Agents::new(rig.base.clone(), fleet, &rig.tasks, Approvals::new(rig.base.clone()).into());
        agents.configure(roster, |embedded| embedded).0["fleet"].clone()
    })
    .await;
}
