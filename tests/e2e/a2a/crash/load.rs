//! Clients that follow their tasks through crashes, and the killer of their host.

use arbora_tests::*;
use tokio::sync::watch::Sender;

use super::job::{Job, Kind, is_final};

#[derive(Default)]
struct Progress {
    /// Counts each start and each kill, so it is even while a host serves.
    phase: usize,
    events: u64,
    finished: bool,
}

pub struct Load {
    clients: [A2a; 3],
    approver: Caller,
    progress: Sender<Progress>,
}

impl Load {
    pub fn new(caller: Caller, approver: Caller) -> Self {
        Self {
            clients: Binding::ALL.map(|binding| caller.a2a(binding)),
            approver,
            progress: Sender::default(),
        }
    }

    /// The client of a job.
    pub fn client(&self, n: usize) -> &A2a {
        &self.clients[n % self.clients.len()]
    }

    /// Kills and restarts the host after each number of events, until the load is finished. Counts the kills.
    pub async fn harass(&self, host: &mut Host, calms: impl Iterator<Item = u64>) -> usize {
        for calm in calms {
            let goal = self.progress.borrow().events + calm;
            self.wait(|now| now.finished || now.events >= goal).await;
            if self.progress.borrow().finished {
                break;
            }
            self.progress.send_modify(|now| now.phase += 1);
            host.kill().await;
            host.serve().await;
            self.progress.send_modify(|now| now.phase += 1);
        }
        self.progress.borrow().phase / 2
    }

    pub fn finish(&self) {
        self.progress.send_modify(|now| now.finished = true);
    }

    /// Takes a job as far as it goes without a settlement.
    pub async fn drive(&self, job: &mut Job) {
        loop {
            let phase = self.wait(|now| now.phase.is_multiple_of(2)).await;
            if self.attempt(job).await.is_some() {
                return;
            }
            assert_ne!(self.progress.borrow().phase, phase, "{job} lost a host that nobody killed");
        }
    }

    /// As [`Load::drive`], for a job whose effect has just been settled.
    pub async fn go_on(&self, job: &mut Job) {
        self.follow(job).await.unwrap();
        self.drive(job).await;
    }

    /// Gives nothing if the host goes away.
    async fn attempt(&self, job: &mut Job) -> Option<()> {
        if job.events.is_empty() {
            self.begin(job).await?;
        }
        while !Task::fold(&job.events).is_final() && job.uncertain().is_none() {
            if let Some(plan) = job.plan() {
                let op = match job.kind {
                    Kind::Ignored => break,
                    Kind::Denied => "plans.deny",
                    _ => "plans.approve",
                };
                // It is refused if an earlier host took the decision and did not live to say so.
                Envelope::try_fetch(self.approver.prepare(op, json!({"plan_ref": plan}))).await.ok()?;
            }
            self.follow(job).await?;
        }
        Some(())
    }

    /// Sends the message, unless a host that died had already made a task of it.
    async fn begin(&self, job: &mut Job) -> Option<()> {
        let client = self.client(job.n);
        if std::mem::replace(&mut job.sent, true) {
            let page = client.try_call("ListTasks", json!({"contextId": job.n.to_string()})).await.ok()?;
            if let Some(task) = page.result()["tasks"].get(0) {
                // The task before its first event.
                let status = json!({"state": "TASK_STATE_SUBMITTED"});
                let blank = json!({"id": task["id"], "contextId": task["contextId"], "status": status});
                job.events.push(Event { id: Some(0), body: json!({"task": blank}), text: String::new() });
                return Some(());
            }
        }
        let request = client.prepare("SendStreamingMessage", json!({"message": job.message()}));
        self.read(job, Stream::open(client.binding, request).await.ok()?).await
    }

    async fn follow(&self, job: &mut Job) -> Option<()> {
        self.read(job, self.client(job.n).try_resume(job.id(), job.cursor()).await.ok()?).await
    }

    /// Reads until the task ends or waits.
    async fn read(&self, job: &mut Job, mut stream: Stream) -> Option<()> {
        loop {
            let event = stream.next().await?;
            self.progress.send_modify(|now| now.events += 1);
            let stops = event.state().is_some_and(|state| is_final(&state) || state == "input-required");
            job.events.push(event);
            if stops {
                return Some(());
            }
        }
    }

    /// Waits for a condition, and gives the phase in which it held.
    async fn wait(&self, condition: impl FnMut(&Progress) -> bool) -> usize {
        self.progress.subscribe().wait_for(condition).await.unwrap().phase
    }
}
