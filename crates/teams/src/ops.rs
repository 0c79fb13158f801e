//! Teams as operations, for every surface but a run's.

mod assign;
mod cancel;
mod edit;
mod read;
mod session;

use std::sync::Arc;

use arbora_invoke::{Failure, Operation, Permit, Registry, Spec, Surface, async_trait};
use arbora_kernel::{Code, Error};

use crate::Teams;

pub fn register(registry: &mut Registry, teams: &Arc<Teams>) {
    let on = || teams.clone();
    registry.add(NoRuns(edit::Put(on()))).add(NoRuns(edit::Delete(on())));
    registry.add(NoRuns(read::List(on()))).add(NoRuns(read::Get(on())));
    registry.add(NoRuns(assign::Assign(on()))).add(NoRuns(cancel::Cancel(on())));
    registry.add(NoRuns(session::Next(on()))).add(NoRuns(session::SendReport(on())));
}

/// Through a team, a run could start tasks outside its own bounds.
struct NoRuns<O>(O);

#[async_trait]
impl<O: Operation> Operation for NoRuns<O> {
    type Params = O::Params;
    type Output = O::Output;
    const SPEC: Spec = O::SPEC;

    async fn run(&self, permit: Permit, params: O::Params) -> Result<O::Output, Failure> {
        if permit.viewer().surface == Surface::Agent {
            return Err(Error::new(Code::SurfaceNotAllowed, "a run cannot use teams").into());
        }
        self.0.run(permit, params).await
    }
}
