//! A decider that adds each question to the file `questions`, and answers as the file `decider` orders: with a fault
//! by its name, or with a configuration and an action space as a JSON pair.

use std::{fs::File, io::Write, sync::Arc};

use admission::{Committed, ContextPolicy, Decider, HarnessAnswer, HarnessQuestion};
use arbora_invoke::{Viewer, async_trait};
use arbora_kernel::{Error, Json, Timestamp};

use crate::ordered;

pub struct Scripted(pub Arc<dyn Decider>);

#[async_trait]
impl Decider for Scripted {
    async fn harness_config(
        &self,
        viewer: &Viewer,
        question: &HarnessQuestion,
    ) -> Result<HarnessAnswer, Error> {
        let mut log = File::options().create(true).append(true).open("questions").expect("a writable folder");
        log.write_all(format!("{}\n", Json::of(question)).as_bytes()).expect("a writable file");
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
}
