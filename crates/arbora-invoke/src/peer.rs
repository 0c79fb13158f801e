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
    fn can_answer(&self, question: &Question) -> bool {
        let declared = Object::split(self.capabilities());
        let has = |name| declared.get(name).is_some_and(Json::is_object);
        match &*question.method {
            "elicitation/create" => {
                let (modes, mode) =
                    (declared.object("elicitation"), question.params.string("mode").unwrap_or("form".into()));
                has("elicitation")
                    && (modes.get(&mode).is_some() || (mode == "form" && modes.get("url").is_none()))
            }
            "sampling/createMessage" => has("sampling"),
            "roots/list" => has("roots"),
            _ => false,
        }
    }

    /// Returns the client's answers by key.
    async fn ask(&self, questions: Vec<Question>) -> Result<Object, Error>;

    fn cancellation(&self) -> &CancellationToken;
}
