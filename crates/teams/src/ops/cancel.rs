use std::sync::Arc;

use a2a_core::{State, WRITE};
use arbora_invoke::{Failure, Operation, Permit, Spec, Verb, async_trait};
use arbora_kernel::{Code, Error, store::Batch};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Teams,
    assignment::{Report, missing},
    view::AssignmentView,
};

pub struct Cancel(pub Arc<Teams>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    assignment_id: String,
}

#[async_trait]
impl Operation for Cancel {
    type Params = Params;
    type Output = AssignmentView;
    const SPEC: Spec =
        Spec::write("teams.cancel", Verb::Act, "Cancel an assignment that you gave a team's member.")
            .scope(WRITE);

    async fn run(&self, permit: Permit, Params { assignment_id }: Params) -> Result<AssignmentView, Failure> {
        let (teams, caller) = (&self.0, permit.caller());
        let _editing = teams.lock(&caller.tenant, &caller.principal).await;
        let found = teams.assignment(&caller.tenant, &assignment_id).await?;
        let mut assignment = found.filter(|found| found.lead == caller.principal).ok_or_else(missing)?;
        if let Some(task_id) = teams.task_id(&permit, &assignment).await? {
            teams.desk(&permit).cancel(&task_id).await?;
        } else if let Some(end) =
            assignment.standing(teams.base.clock.now()).filter(|now| now.state.is_final())
        {
            let message = format!("the assignment is already {}", end.state.as_str());
            return Err(Error::new(Code::TaskNotCancelable, message).into());
        } else {
            let mut batch = Batch::default();
            teams.note(&mut assignment, Report { state: State::Canceled, text: String::new() }, &mut batch);
            teams.base.store.commit(batch).await?;
        }
        teams.show(&permit, assignment).await.map_err(Failure::Failed)
    }
}
