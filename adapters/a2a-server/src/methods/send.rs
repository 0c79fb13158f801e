use a2a_core::{BUDGET, Dialect, Message, PROFILE, Request, Sent, v03};
use arbora_kernel::{Error, Json, Object};

use super::Exchange;
use crate::{events::Events, headers, shapes::Payload};

/// How the caller wants to be answered.
struct Wish {
    waits: bool,
    history_length: Option<usize>,
}

impl Exchange<'_> {
    /// The message, with the preferences that the request gives beside it. Its own come first.
    fn message(&self) -> Result<Message, Error> {
        let mut message: Message = match self.dialect {
            Dialect::V1 => self.params.required("message")?,
            Dialect::V03 => self.params.required::<v03::WireMessage>("message")?.try_into()?,
        };
        let outer = self.params.object("metadata")?;
        let budget = outer.raw(BUDGET).or(self.params.raw("contextBudgetTokens"));
        for (name, value) in [(PROFILE, outer.raw(PROFILE)), (BUDGET, budget)] {
            if let Some(value) = value
                && let Some(own) = Object::parse(message.metadata.as_ref().unwrap_or(&Json::EMPTY).bytes())
                && own.get(name).is_none()
            {
                message.metadata = Some(own.with(name, value.clone()).to_json());
            }
        }
        Ok(message)
    }

    async fn submit(&self) -> Result<(Sent, Wish), Error> {
        let (message, configuration) = (self.message()?, self.params.object("configuration")?);
        configuration.optional::<Vec<String>>("acceptedOutputModes")?;
        let (waits, push) = match self.dialect {
            Dialect::V1 => (
                configuration.flag("returnImmediately")? != Some(true),
                configuration.optional("taskPushNotificationConfig")?,
            ),
            Dialect::V03 => (
                configuration.flag("blocking")? != Some(false),
                configuration.optional::<v03::WirePush>("pushNotificationConfig")?.map(Into::into),
            ),
        };
        let wish = Wish { waits, history_length: configuration.count("historyLength")? };
        let request = Request {
            agent: self.request.endpoint.agent().map(Into::into),
            push: push.map(|config| (config, self.dialect)),
            idempotency_key: headers::idempotency_key(&self.request.parts),
            message,
        };
        Ok((self.desk.send(request).await?, wish))
    }

    pub async fn send(&self) -> Result<Json, Error> {
        let payload = match self.submit().await? {
            (Sent::Message(message), _) => Payload::Message(message),
            (Sent::Task(feed), Wish { waits, history_length }) => {
                let task = if waits { feed.settled().await? } else { feed.snapshot().await? };
                Payload::Task(task.with_history(history_length))
            }
        };
        Ok(payload.write(self.dialect))
    }

    pub async fn stream(&self) -> Result<Box<Events>, Error> {
        let (sent, wish) = self.submit().await?;
        Ok(Events::new(sent, self.dialect, wish.history_length))
    }
}
