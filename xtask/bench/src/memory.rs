//! Whether a host's memory stays flat under a long load.

use anyhow::Result;

use crate::lab::median;
use crate::load::{self, CONNECTIONS, Length, Workload};
use crate::process::Proxy;
use crate::report::{Row, Target};

const STEPS: usize = 100;
/// Enough to bring in the code and the buffers of each connection, and too few to fill a cache.
const WARM_UP: u64 = 1000;
/// The store's cache at its default size, and its journal.
const CACHES_MIB: f64 = 16.0 + 2.0;
/// A cache counts its contents, and not its index or what the allocator holds around it.
const OVERHEAD: f64 = 1.5;
const DRIFT: f64 = 1.1;

/// The resident set, in MiB.
pub struct Trace {
    warm: f64,
    /// After each hundredth of the load.
    steps: [f64; STEPS],
}

pub fn names(things: &str) -> [String; 2] {
    [format!("memory late in a million {things}"), format!("memory added by a million {things}")]
}

impl Trace {
    pub async fn of(proxy: &Proxy, workload: &dyn Workload, calls: u64) -> Result<Self> {
        let after = async |calls| {
            load::send(proxy, workload, CONNECTIONS, Length::calls(calls)).await?;
            proxy.process.resident_mebibytes()
        };
        let (warm, mut steps) = (after(WARM_UP).await?, [0.0; STEPS]);
        for step in &mut steps {
            *step = after(calls / STEPS as u64).await?;
        }
        eprintln!("{warm:.0} MiB when warm, and after each hundredth: {steps:.0?}");
        Ok(Self { warm, steps })
    }

    /// A leak misses the first row. A cache that is bounded, but not stated, misses the second.
    pub fn rows(&self, things: &str) -> [Row; 2] {
        let fifth = |number: usize| median(self.steps[number * STEPS / 5..][..STEPS / 5].iter().copied());
        let ([drift, added], early, late) = (names(things), fifth(1), fifth(4));
        [
            Row::new(drift, late, "MiB", Target::figure("early", early, "MiB", DRIFT)),
            Row::new(
                added,
                late - self.warm,
                "MiB",
                Target::figure("the caches", CACHES_MIB, "MiB", OVERHEAD),
            ),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::Trace;

    #[test]
    fn a_leak_or_an_unstated_cache_is_not_flat() {
        for (case, cache, leak_bytes, missed) in [
            ("the stated caches", 18.0, 0.0, [false, false]),
            ("a larger cache", 30.0, 0.0, [false, true]),
            ("8 B lost in each call", 10.0, 8.0, [true, false]),
        ] {
            let after =
                |step: f64| 20.0 + f64::min(cache, 2.0 * step) + leak_bytes * step * 1e4 / 1_048_576.0;
            let trace = Trace { warm: 20.0, steps: std::array::from_fn(|step| after(step as f64)) };
            assert_eq!(trace.rows("calls").map(|row| row.missed()), missed, "{case}");
        }
    }
}
