use std::time::Duration;

use async_trait::async_trait;
pub use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;

/// The only source of time that a pure crate has.
#[async_trait]
pub trait Clock: Send + Sync + 'static {
    fn now(&self) -> Timestamp;

    async fn sleep(&self, duration: Duration);

    /// The instant `duration` from now, or the end of time.
    fn after(&self, duration: Duration) -> Timestamp {
        self.now().checked_add(duration).unwrap_or(Timestamp::MAX)
    }
}

/// The only source of unpredictable bytes that a pure crate has.
pub trait Entropy: Send + Sync + 'static {
    fn fill(&self, bytes: &mut [u8]);

    /// `bytes` random bytes, in hexadecimal.
    fn hex(&self, bytes: usize) -> String {
        let mut random = vec![0; bytes];
        self.fill(&mut random);
        hex::encode(random)
    }
}

/// Serializes an instant with six decimals, so that instants sort as text.
pub fn microseconds<S: serde::Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&DateTimePrinter::new().precision(Some(6)).timestamp_to_string(time))
}
