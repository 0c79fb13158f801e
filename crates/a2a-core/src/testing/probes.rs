//! Operations that show what a runner did.

use std::{collections::BTreeMap, sync::Arc};

use arbora_invoke::{Failure, NoParams, Operation, Permit, Registry, Spec, Verb, async_trait};
use arbora_kernel::{Code, Error};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub fn register(registry: &mut Registry, effects: &Arc<Effects>, gate: &Arc<Gate>) {
    registry
        .add(Write::<'w'>(effects.clone()))
        .add(Write::<'l'>(effects.clone()))
        .add(Write::<'g'>(effects.clone()));
    registry.add(Wait(gate.clone()));
}

#[derive(Default)]
pub struct Effects(Mutex<Vec<String>>);

impl Effects {
    /// Each as `principal:name`, in order.
    pub fn all(&self) -> Vec<String> {
        self.0.lock().clone()
    }
}

#[derive(Default)]
pub struct Gate {
    open: watch::Sender<bool>,
    reached: watch::Sender<bool>,
}

impl Gate {
    pub fn open(&self) {
        self.open.send_replace(true);
    }

    /// Ends once a call has come.
    pub async fn reached(&self) {
        self.reached.subscribe().wait_for(|reached| *reached).await.ok();
    }

    /// How many calls wait now.
    pub fn waiting(&self) -> usize {
        self.open.receiver_count()
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Named {
    name: String,
}

/// A plain write, one that loses its answer, or one behind a scope that the suite's caller lacks.
struct Write<const KIND: char>(Arc<Effects>);

#[async_trait]
impl<const KIND: char> Operation for Write<KIND> {
    type Params = Named;
    type Output = Named;
    const SPEC: Spec = match KIND {
        'w' => Spec::write("probe.write", Verb::Write, "Leave a mark."),
        'l' => Spec::write("probe.lose", Verb::Write, "Leave a mark, and lose the answer."),
        _ => Spec::write("probe.guarded", Verb::Write, "Leave a mark.").scope("probe:guarded"),
    };

    async fn run(&self, permit: Permit, named: Named) -> Result<Named, Failure> {
        self.0.0.lock().push(format!("{}:{}", permit.caller().principal, named.name));
        if KIND == 'l' {
            Err(Failure::Uncertain(Error::new(Code::Timeout, "no answer came")))
        } else {
            Ok(named)
        }
    }
}

struct Wait(Arc<Gate>);

#[async_trait]
impl Operation for Wait {
    type Params = NoParams;
    type Output = BTreeMap<String, String>;
    const SPEC: Spec = Spec::read("probe.wait", Verb::Ask, "Wait until the gate opens.");

    async fn run(&self, _: Permit, _: NoParams) -> Result<Self::Output, Failure> {
        let mut open = self.0.open.subscribe();
        self.0.reached.send_replace(true);
        open.wait_for(|open| *open).await.ok();
        Ok(BTreeMap::new())
    }
}
