use arbora_kernel::{Error, Json, Object};
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

/// An MCP request to a client: `elicitation/create`, `sampling/createMessage` or `roots/list`.
#[derive(Clone, Debug)]
pub struct Question {
    pub key: String,
    pub method: String,
    pub params: Object,
}

/// The way back to the client that made a call, while the call runs.
#[async_trait]
pub trait Peer: Send + Sync + 'static {
    /// Equal for calls that come over one connection or session.
    fn client(&self) -> u64;

    /// The MCP capabilities that the client declared.
    fn capabilities(&self) -> &Json;

    /// The request's `_meta`, without the members that only concern the hop to the host.
    fn meta(&self) -> &Object;

    /// The least level of log messages that the client wants, if it wants any.
    fn log_level(&self) -> Option<&Json>;

    /// Answers that came with the request, to questions that the client foresaw.
    fn early_answers(&self) -> Option<&Json>;

    /// Passes a notification on. It is dropped if the client is gone or far behind.
    fn notify(&self, method: &str, params: Object);

    /// Whether the client declared what this question needs.
    fn can_answer(&self, question: &Question) -> bool;

    /// Returns the client's answers by key.
    async fn ask(&self, questions: Vec<Question>) -> Result<Object, Error>;

    fn cancellation(&self) -> &CancellationToken;
}
