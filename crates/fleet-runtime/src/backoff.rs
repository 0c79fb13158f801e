use std::time::Duration;

const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(30);
/// A server that ran this long was healthy, whatever came before.
const HEALTHY: Duration = Duration::from_secs(10);

/// Counts failures in a row.
#[derive(Default)]
pub(crate) struct Backoff(u32);

impl Backoff {
    /// How long to wait after a server ended. `ran` is none if it never got going.
    pub fn failed(&mut self, ran: Option<Duration>) -> Duration {
        if ran.is_some_and(|ran| ran >= HEALTHY) {
            self.0 = 0;
            return Duration::ZERO;
        }
        self.0 = self.0.saturating_add(1);
        FIRST.saturating_mul(2_u32.saturating_pow(self.0 - 1)).min(LONGEST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_to_a_cap_and_a_healthy_run_resets_them() {
        let mut backoff = Backoff::default();
        let waits: Vec<_> = (0..40).map(|_| backoff.failed(None).as_millis()).collect();
        assert_eq!((&waits[..4], waits[39]), (&[250, 500, 1000, 2000][..], 30_000));
        assert_eq!(backoff.failed(Some(HEALTHY)), Duration::ZERO);
        assert_eq!(backoff.failed(Some(Duration::from_secs(1))), FIRST);
    }
}
