//! Fills a new host with tasks, and reads them back.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::client::{Door, excerpt, rpc};
use crate::load::{Workload, scatter};
use crate::tasks::{self, COMPLETED, Task};

const FAILED: &str = "TASK_STATE_FAILED";
/// The oldest tasks fail, so that a list which scans for them must pass every other.
const FAILURES: u64 = 100;
/// One task in this many is in a context that the client names. Each of the rest has its own.
const STRIDE: u64 = 10;
/// The tasks in a page, and in a named context.
const PAGE: u64 = 50;

/// As a workload, it must be the first that its host sees.
#[derive(Default)]
pub struct History {
    /// The serial and id of each task in a named context.
    known: RefCell<Vec<(u64, String)>>,
}

fn context(serial: u64) -> Option<String> {
    let later = serial.checked_sub(FAILURES).filter(|later| later.is_multiple_of(STRIDE));
    later.map(|later| format!("thread-{}", later / STRIDE / PAGE))
}

impl Workload for History {
    fn door(&self) -> Door {
        Door::A2a
    }

    fn request(&self, serial: u64) -> String {
        let params = if serial < FAILURES { r#"{"text":0}"#.into() } else { tasks::ping(serial) };
        let context = context(serial).unwrap_or_default();
        rpc(serial, "SendMessage", &tasks::message(serial, &context, "ops.ping", &params))
    }

    fn check(&self, serial: u64, reply: &[u8]) -> Result<()> {
        let task = tasks::sent(reply)?;
        if serial < FAILURES {
            ensure!(task.status.state == FAILED, "bad params did not fail a task: {}", excerpt(reply));
            return Ok(());
        }
        if context(serial).is_some() {
            self.known.borrow_mut().push((serial, task.id.into()));
        }
        task.check_ping(serial)
    }
}

/// `GetTask`, on tasks of any age.
pub struct Get<'a>(pub &'a History);

impl Get<'_> {
    fn sought(&self, serial: u64) -> (u64, String) {
        let known = self.0.known.borrow();
        known[scatter(serial) as usize % known.len()].clone()
    }
}

impl Workload for Get<'_> {
    fn door(&self) -> Door {
        Door::A2a
    }

    fn request(&self, serial: u64) -> String {
        rpc(serial, "GetTask", &format!(r#"{{"id":"{}"}}"#, self.sought(serial).1))
    }

    fn check(&self, serial: u64, reply: &[u8]) -> Result<()> {
        tasks::result::<Task>(reply)?.check_ping(self.sought(serial).0)
    }
}

/// The first page of `ListTasks`.
pub enum List<'a> {
    Plain,
    /// A named context of any age.
    ByContext(&'a History),
    /// The few failed tasks and the many completed ones, in turn.
    ByState,
}

impl List<'_> {
    /// A field of the request, and the value that each task must have.
    fn filter(&self, serial: u64) -> Option<(&'static str, String)> {
        match self {
            Self::Plain => None,
            Self::ByContext(history) => {
                let full = history.known.borrow().len() as u64 / PAGE;
                Some(("contextId", context(FAILURES + scatter(serial) % full * PAGE * STRIDE)?))
            }
            Self::ByState => {
                Some(("status", if serial.is_multiple_of(2) { FAILED } else { COMPLETED }.into()))
            }
        }
    }
}

impl Workload for List<'_> {
    fn door(&self) -> Door {
        Door::A2a
    }

    fn request(&self, serial: u64) -> String {
        let filter = self.filter(serial).map(|(field, value)| format!(r#","{field}":"{value}""#));
        rpc(serial, "ListTasks", &format!(r#"{{"pageSize":{PAGE}{}}}"#, filter.unwrap_or_default()))
    }

    fn check(&self, serial: u64, reply: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Page<'a> {
            #[serde(borrow)]
            tasks: Vec<Task<'a>>,
        }
        let (Page { tasks }, filter) = (tasks::result(reply)?, self.filter(serial));
        let fits = |task: &Task| {
            filter
                .as_ref()
                .is_none_or(|(_, value)| [task.context_id, task.status.state].contains(&value.as_str()))
        };
        let right = tasks.len() as u64 == PAGE && tasks.iter().all(fits);
        ensure!(right, "not a page of {PAGE} tasks with {filter:?}: {}", excerpt(reply));
        Ok(())
    }
}
