//! A decider that adds each question to the file `questions`, and answers as the file `decider` orders: with a fault
//! by its name, or with a configuration and an action space as a JSON pair. The file `verdict` orders its answers on
//! marked runs' calls and held items, and those questions go to the file `verdicts`.

use std::{fs::File, io::Write, sync::Arc};

use admission::{
    ActionAnswer, ActionQuestion, Committed, ContextPolicy, Decider, HarnessAnswer, HarnessQuestion, Item,
    ItemAnswer, ItemOutcome, Verdict,
};
use arbora_invoke::{Viewer, async_trait};
use arbora_kernel::{Digest, Error, Json, Timestamp};

use crate::ordered;

pub struct Scripted(pub Arc<dyn Decider>);

fn log(file: &str, question: Json) {
    let mut log = File::options().create(true).append(true).open(file).expect("a writable folder");
    log.write_all(format!("{question}\n").as_bytes()).expect("a writable file");
}

#[async_trait]
impl Decider for Scripted {
    async fn harness_config(
        &self,
        viewer: &Viewer,
        question: &HarnessQuestion,
    ) -> Result<HarnessAnswer, Error> {
        log("questions", Json::of(question));
        let answer = self.0.harness_config(viewer, question).await?;
        let (Some(order), HarnessAnswer::Committed(embedded)) = (ordered("decider"), &answer) else {
            return Ok(answer);
        };
        let mut answer = Committed { record_id: "record-7".into(), ..embedded.clone() };
        match &*order {
            "down" => return Err(Error::unavailable("switched off")),
            "abstain" => {
                return Ok(HarnessAnswer::Abstained { record_id: answer.record_id, default: "roomy".into() });
            }
            "stale" => answer.expires_at = Timestamp::UNIX_EPOCH,
            "replayed" => {
                answer.question = HarnessQuestion { task_id: "earlier".into(), ..question.clone() }.digest();
            }
            "no-config" => answer.harness_config = None,
            "no-threshold" => {
                answer.harness_config.iter_mut().for_each(|it| it.context_policy = ContextPolicy::Summarize);
            }
            "no-tools" => answer.action_space = None,
            pair => {
                (answer.harness_config, answer.action_space) = serde_json::from_str(pair).expect("an order");
            }
        }
        Ok(HarnessAnswer::Committed(answer))
    }

    async fn tool_action(&self, question: &ActionQuestion) -> Result<ActionAnswer, Error> {
        log("verdicts", Json::of(question));
        let decision_ref = "decision-7".into();
        Ok(match ordered("verdict").as_deref() {
            None => return self.0.tool_action(question).await,
            Some("admit") => ActionAnswer::Decided { verdict: Verdict::Admit, decision_ref },
            Some("deny") => ActionAnswer::Decided { verdict: Verdict::Deny, decision_ref },
            Some("abstain") => ActionAnswer::Abstained { decision_ref },
            Some("none") => ActionAnswer::NoVerdict,
            Some(_) => return Err(Error::unavailable("switched off")),
        })
    }

    async fn held_item(&self, item: &Item, content: &Json) -> Result<ItemAnswer, Error> {
        log("verdicts", Json::of(item));
        let embedded = self.0.held_item(item, content).await?;
        let answer = ItemAnswer { verdict_ref: "verdict-7".into(), ..embedded.clone() };
        Ok(match ordered("verdict").as_deref() {
            None => embedded,
            Some("admit") => ItemAnswer { outcome: ItemOutcome::Admitted, ..answer },
            Some("deny") => ItemAnswer { outcome: ItemOutcome::Rejected, ..answer },
            Some("abstain") => ItemAnswer { outcome: ItemOutcome::Abstained, ..answer },
            Some("replayed") => ItemAnswer { content_digest: Digest::of("another output"), ..answer },
            Some(_) => return Err(Error::unavailable("switched off")),
        })
    }
}
