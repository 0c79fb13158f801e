//! Arbora's model port on the chat completions API, as OpenAI, llama.cpp, vLLM, Ollama and Gemini serve it.

mod answer;
mod calls;
mod endpoint;
mod failure;
mod form;
mod request;
mod response;

use std::{sync::OnceLock, time::Duration};

use agent_run::{Completion, Model, Prompt};
use arbora_kernel::{Code, Error};
use async_trait::async_trait;
use parking_lot::Mutex;
use secrecy::SecretString;

use crate::{answer::Answer, endpoint::Endpoint, failure::Failure, form::Form};

#[derive(Clone, Debug)]
pub struct Settings {
    /// The API's base, with or without `/chat/completions`.
    pub url: SecretString,
    pub model: String,
    pub api_key: Option<SecretString>,
    pub max_output_tokens: Option<u64>,
    /// The longest that the server may be silent.
    pub timeout: Duration,
}

pub struct OpenAiModel {
    settings: Settings,
    /// Built on first use: loading the system's certificates takes longer than the rest of a start.
    endpoint: OnceLock<Result<Endpoint, String>>,
    form: Mutex<Form>,
}

impl OpenAiModel {
    pub fn new(settings: Settings) -> Self {
        Self { settings, endpoint: OnceLock::new(), form: Mutex::default() }
    }
}

#[async_trait]
impl Model for OpenAiModel {
    async fn complete(
        &self,
        prompt: Prompt<'_>,
        delta: &mut (dyn for<'t> FnMut(&'t str) + Send),
    ) -> Result<Completion, Error> {
        let endpoint = self.endpoint.get_or_init(|| Endpoint::new(&self.settings));
        let endpoint = endpoint.as_ref().map_err(|why| Error::new(Code::ModelError, why))?;
        let mut attempt = 1;
        loop {
            let form = *self.form.lock();
            let mut answer = Answer::new(delta);
            let read = match endpoint.post(request::body(&self.settings, form, prompt)).await {
                Ok(response) => response::read(response, &mut answer).await,
                Err(error) => Err(Failure::of_transport(&error)),
            };
            let Err(failure) = read else { return Ok(answer.into_completion()) };
            if answer.has_text() {
                let retryable = failure.may_pass();
                return Err(Error { retryable, ..failure.into_error(&endpoint.secrets, 1) });
            }
            if failure.objection().is_some_and(|said| self.form.lock().heed(said) != form) {
                continue;
            }
            let Some(wait) = failure.wait(attempt) else {
                return Err(failure.into_error(&endpoint.secrets, attempt));
            };
            tokio::time::sleep(wait).await;
            attempt += 1;
        }
    }
}
