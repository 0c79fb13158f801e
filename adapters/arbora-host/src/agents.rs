//! The configured agents, models and webhooks on their adapters, and the callers that tasks act for.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use a2a_core::{Credentials, Settings};
use admission::ProgramPolicy;
use agent_run::{Declaration, Model, ModelProfile, Roster, Thresholds};
use arbora_config::{Config, FLEET_AGENT};
use arbora_durable::Backoff;
use arbora_invoke::async_trait;
use arbora_kernel::{Caller, Code, Error, Identity};
use model_openai::OpenAiModel;
use push_http::HttpWebhooks;

use crate::host::Host;

fn model(profile: &arbora_config::ModelProfile) -> ModelProfile {
    let (url, model, max_output_tokens) =
        (profile.url.clone(), profile.model.clone(), profile.max_output_tokens);
    let timeout = Duration::from_secs(profile.timeout_seconds);
    let connect = |api_key| {
        Arc::new(OpenAiModel::new(model_openai::Settings { url, model, api_key, max_output_tokens, timeout }))
            as Arc<dyn Model>
    };
    ModelProfile {
        model: profile.api_key.clone().map(connect).map_err(|why| format!("it {why}")),
        display_name: profile.display_name.clone(),
        provider: profile.provider.clone(),
        context_tokens: profile.context_tokens,
        max_output_tokens,
        tenants: profile.tenants.clone(),
    }
}

fn declaration(agent: arbora_config::Agent) -> Declaration {
    Declaration {
        description: agent.description,
        instructions: agent.instructions,
        models: agent.models,
        tools: agent.tools,
        discover: agent.discover,
        max_steps: agent.max_steps,
        max_tokens: agent.max_tokens,
        max_seconds: agent.max_seconds,
        summarize: agent.summarize,
        checklist: agent.critique,
        critic: agent.critic,
        tenants: agent.tenants,
    }
}

impl Host {
    pub fn configure_tasks(&self, config: &Config) {
        let approvals = &config.approvals;
        let programs = approvals.program_passes.zip(approvals.program_failures);
        let programs = programs.map(|(required_passes, retire_after_failures)| ProgramPolicy {
            required_passes,
            retire_after_failures,
        });
        let roster = Roster {
            thresholds: Thresholds { deny_marked: approvals.deny_marked.clone(), programs },
            models: config.models.iter().map(|(name, profile)| (name.clone(), model(profile))).collect(),
            agents: config
                .agents
                .iter()
                .map(|(name, agent)| (name.clone(), declaration(agent.clone()).into()))
                .collect(),
        };
        let (mut agents, decider) = self.agents.configure(roster, &*self.extensions.decider);
        let approver = |name: &String| {
            let (tenant, principal) = name.split_once('/').unwrap_or((Identity::LOCAL_TENANT, name));
            (tenant.into(), principal.into())
        };
        self.approvals.configure(admission::Settings {
            approvers: approvals.approvers.iter().map(approver).collect(),
            lifetime: approvals.lifetime,
            require_signature: approvals.require_signature,
            decider: Some(decider),
        });
        agents.extend(self.extensions.agents.clone());
        self.tasks.configure(Settings {
            agents,
            scripts: self.agents.scripts(),
            max_depth: config.tasks.max_depth,
            trusted_files: config.tasks.trusted_files,
            default_agent: self.extensions.default_agent.clone().unwrap_or_else(|| FLEET_AGENT.into()),
            file_bytes: config.tasks.file_bytes,
            retention: Duration::from_hours(24) * config.tasks.retention_days,
            webhooks: Some(Arc::new(HttpWebhooks::new(config.push.allow_private.clone()))),
            backoff: Backoff {
                attempts: config.push.attempts,
                first_wait: Duration::from_millis(config.push.retry_ms),
            },
            local_only: self.is_on_demand(),
        });
    }
}

pub struct StillAllowed(pub Weak<Host>);

#[async_trait]
impl Credentials for StillAllowed {
    async fn check(&self, caller: &Caller) -> Result<(), Error> {
        let host = self.0.upgrade().ok_or_else(|| Error::unavailable("the host is stopping"))?;
        match caller.credential() {
            Some(credential) => host.tokens.check(&caller.tenant, credential).await,
            None if caller.is_owner() || caller.scopes.is_subset(&host.owners_agent().scopes) => Ok(()),
            None => Err(Error::new(
                Code::Unauthenticated,
                "`auth.stdio_scopes` no longer gives this client its scopes",
            )),
        }
    }
}
