//! Sends a workload, and reads what it cost.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use futures_util::future::{LocalBoxFuture, try_join_all};

use crate::client::{Client, Door, PATIENCE};
use crate::lab::median;
use crate::process::Proxy;

pub const CONNECTIONS: usize = 32;

/// The request that a row sends, and what its reply must hold. A process never sees one serial twice.
pub trait Workload {
    fn door(&self) -> Door;
    fn request(&self, serial: u64) -> String;
    fn check(&self, serial: u64, reply: &[u8]) -> Result<()>;

    /// Makes any further requests that the call takes, and gives the reply to check.
    fn follow<'a>(&'a self, _: &'a mut Client, reply: Bytes) -> LocalBoxFuture<'a, Result<Bytes>> {
        Box::pin(async { Ok(reply) })
    }
}

/// Sending ends at whichever comes first.
#[derive(Clone, Copy)]
pub struct Length {
    pub calls: u64,
    pub time: Duration,
}

impl Length {
    pub fn calls(calls: u64) -> Self {
        Self { calls, time: Duration::MAX }
    }

    pub fn time(time: Duration) -> Self {
        Self { calls: u64::MAX, time }
    }
}

/// Calls that have all been answered, though the process may not have finished with them.
pub struct Answered<'a> {
    proxy: &'a Proxy,
    cpu_before: Duration,
    elapsed: Duration,
    pub latency_micros: Vec<f64>,
}

pub struct Cost {
    pub cpu_micros_per_call: f64,
    pub calls_per_second: f64,
}

pub fn median_cpu(rounds: &[Cost]) -> f64 {
    median(rounds.iter().map(|cost| cost.cpu_micros_per_call))
}

impl Answered<'_> {
    /// Waits for deferred work to end.
    pub async fn cost(self) -> Result<Cost> {
        let calls = self.latency_micros.len() as f64;
        let cpu = self.proxy.process.cpu_once_quiet().await? - self.cpu_before;
        Ok(Cost {
            cpu_micros_per_call: micros(cpu) / calls,
            calls_per_second: calls / self.elapsed.as_secs_f64(),
        })
    }
}

pub async fn send<'a>(
    proxy: &'a Proxy,
    workload: &dyn Workload,
    connections: usize,
    length: Length,
) -> Result<Answered<'a>> {
    let clients = try_join_all((0..connections).map(|_| workload.door().open(&proxy.endpoint))).await?;
    let (cpu_before, start, left) = (proxy.process.cpu()?, Instant::now(), Cell::new(length.calls));
    let drive = async |mut client: Client| {
        let mut latencies = Vec::new();
        while left.get() > 0 && start.elapsed() < length.time {
            left.update(|left| left - 1);
            latencies.push(micros(exchange(proxy, &mut client, workload, PATIENCE).await?));
        }
        anyhow::Ok(latencies)
    };
    let latency_micros = try_join_all(clients.into_iter().map(drive)).await?.concat();
    Ok(Answered { proxy, cpu_before, elapsed: start.elapsed(), latency_micros })
}

/// Makes one call, checks its reply, and gives the round-trip time.
pub async fn exchange(
    proxy: &Proxy,
    client: &mut Client,
    workload: &dyn Workload,
    patience: Duration,
) -> Result<Duration> {
    let serial = proxy.next_serial();
    let (request, sent) = (workload.request(serial), Instant::now());
    let reply = client.post_within(patience, request).await?.into_body();
    let reply = workload.follow(client, reply).await?;
    let latency = sent.elapsed();
    workload.check(serial, &reply).map(|()| latency)
}

/// A different number for each serial, in no order, as real keys and queries are.
pub fn scatter(serial: u64) -> u64 {
    serial.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}
