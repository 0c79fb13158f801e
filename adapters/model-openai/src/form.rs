//! Where servers refuse each other's requests. Each says what it has against one, and is then asked in its own way.

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Form {
    /// OpenAI's reasoning models take only `max_completion_tokens`, which many other servers ignore.
    pub renames_limit: bool,
    pub lacks_stream_options: bool,
    /// Gemini's thinking models want a signature with each earlier call.
    pub wants_signatures: bool,
}

impl Form {
    /// A form only gains quirks, so asking again comes to an end.
    pub fn heed(&mut self, objection: &str) -> Self {
        self.renames_limit |= objection.contains("max_completion_tokens") && objection.contains("support");
        self.lacks_stream_options |= objection.contains("stream_options");
        self.wants_signatures |= objection.contains("thought_signature");
        *self
    }
}
