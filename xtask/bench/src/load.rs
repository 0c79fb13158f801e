//! Sends a workload for a fixed time, and reads what it cost.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::client::Client;
use crate::process::Proxy;
use crate::workload::Workload;

/// The most calls that one connection makes in one sample.
const MAX_CALLS: usize = 1_000_000;

pub struct Sample {
    pub cpu_micros_per_call: f64,
    pub calls_per_second: f64,
    pub latency_micros: Vec<f64>,
}

pub async fn sample(
    proxy: &Proxy,
    workload: Workload,
    connections: usize,
    length: Duration,
) -> Result<Sample> {
    let clients = try_join_all((0..connections).map(|_| workload.connect(&proxy.endpoint))).await?;
    let (cpu_before, start) = (proxy.process.cpu()?, Instant::now());
    let tasks = clients.into_iter().map(|client| tokio::spawn(drive(client, workload, start + length)));
    let mut latency_micros = Vec::new();
    for outcome in try_join_all(tasks).await? {
        latency_micros.extend(outcome?);
    }
    let (calls, elapsed) = (latency_micros.len() as f64, start.elapsed());
    let cpu = proxy.process.cpu_once_quiet().await? - cpu_before;
    Ok(Sample {
        cpu_micros_per_call: micros(cpu) / calls,
        calls_per_second: calls / elapsed.as_secs_f64(),
        latency_micros,
    })
}

async fn drive(mut client: Client, workload: Workload, end: Instant) -> Result<Vec<f64>> {
    static SERIAL: AtomicU64 = AtomicU64::new(1);
    let mut latencies = Vec::new();
    for _ in 0..MAX_CALLS {
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let (request, sent) = (workload.request(serial), Instant::now());
        let reply = client.post(request).await?;
        let answered = Instant::now();
        workload.check(serial, reply.body())?;
        latencies.push(micros(answered - sent));
        if answered >= end {
            break;
        }
    }
    Ok(latencies)
}

fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}
