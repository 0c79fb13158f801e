//! An `[agents.NAME]` table, and the agent that is always there.

use std::collections::BTreeSet;

use fleet_runtime::Globs;

use crate::{
    Config, Env, Result,
    declare::{Setting, section},
    node::Node,
    values::{Pattern, is_span},
};

/// The agent that every host has.
pub const FLEET_AGENT: &str = "fleet";
const FLEET_DESCRIPTION: &str = "Answers questions and does work with the tools of this host's servers.";
const DEFAULT_MODEL: &str = "default";
const NAME_CHARS: usize = 64;

section! {
    #[derive(Clone, Debug)]
    pub struct Agent {
        /// What its card tells callers.
        description: String { or(""), example(r#""Reviews changes.""#) };
        /// What its model is told before the conversation. `${file:PATH}` reads them from a file.
        instructions: String { or(""), example(r#""Read the diff, and list its mistakes.""#) };
        /// Model profiles. It runs on the first, unless a caller prefers another of them.
        models: Vec<String> { or([DEFAULT_MODEL]) }
            if |models| !models.is_empty(), else "must name at least one model profile";
        /// The ids of the tools and operations that it may call for its caller. By default none, and all for
        /// `fleet`.
        tools: Globs { example(r#"["git/*", "ops.ping"]"#) };
        /// Gives the model only `find` and `act`, in place of one function for each tool. For `fleet` the default
        /// is `true`.
        discover: bool { or(false) };
        /// How often one run may ask the model.
        max_steps: u32 { or(32) } if |steps| *steps > 0, else "must be above zero";
        /// How many tokens one run may use, in and out.
        max_tokens: u64 { or(1_000_000) } if |tokens| *tokens > 0, else "must be above zero";
        /// How long one run may take.
        max_seconds: u64 { or(1800) } if is_span, else "must be above zero and up to a year";
        /// Has the model summarise the turns that no longer fit, which are otherwise dropped.
        summarize: bool { or(false) };
        /// A checklist of yes-or-no questions. With any, the agent's answer is held until each is answered yes and a
        /// person admits it.
        critique: Vec<String> { example(r#"["Does it name the file of each mistake?"]"#) }
            if |all| all.len() <= 64 && all.iter().all(|one| !one.trim().is_empty()),
            else "must be at most 64 questions, and none of them empty";
        /// The model profile that answers the checklist. By default, the run's own.
        critic: Option<String> { example(r#""default""#) };
        /// The tenants that can use the agent. By default, every tenant.
        tenants: Option<BTreeSet<String>> { example(r#"["local"]"#) };
    }
}

/// Checks the agents against the model profiles, and adds `fleet`.
pub fn settle(config: &mut Config, root: &Node, env: Env<'_>) -> Result<()> {
    let agents = root.get("agents");
    for (name, table) in agents.members()? {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
        if !is_plain || !(1..=NAME_CHARS).contains(&name.len()) {
            return Err(
                table.error(format!("an agent's name must be 1 to {NAME_CHARS} letters, digits, - and _"))
            );
        }
        let critic = Some(table.get("critic")).filter(Node::is_set);
        if let Some(critic) = critic.as_ref().filter(|_| config.agents[name].critique.is_empty()) {
            return Err(critic.error("needs the questions of `critique`; add them, or remove it"));
        }
        for item in table.get("models").items()?.iter().chain(&critic) {
            let profile = String::read(item, env)?;
            if profile != DEFAULT_MODEL && !config.models.contains_key(&profile) {
                return Err(
                    item.error("names a model profile that has no [models.NAME] table; add or correct it")
                );
            }
        }
    }
    config.agents.insert(FLEET_AGENT.into(), fleet(&agents.get(FLEET_AGENT), env)?);
    config.warnings.extend(
        config.models.iter().filter_map(|(name, profile)| profile.warning(&root.at(&["models", name]))),
    );
    Ok(())
}

fn fleet(table: &Node, env: Env<'_>) -> Result<Agent> {
    let mut agent = Agent::read(table, env)?;
    agent.discover |= !table.get("discover").is_set();
    if !table.get("tools").is_set() {
        agent.tools = Pattern::compile(["*"], table)?;
    }
    if agent.description.is_empty() {
        agent.description = FLEET_DESCRIPTION.into();
    }
    Ok(agent)
}
