//! A greeted server, which answers requests of no particular era.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use arbora_invoke::{Failure, Question, async_trait};
use arbora_kernel::{Code, Error, Json, Object};
use fleet_runtime::{Greeting, Request, ToolServer};
use http::HeaderValue;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    exchange::Channel,
    handshake,
    http::status_of,
    listener::{listen, relist},
    process::Process,
    wire::Wire,
};

const MOST_ROUNDS: usize = 32;
const MOST_SUBSCRIPTIONS: usize = 4096;
/// Stands for callers that have no way back, such as those on REST.
const NO_CLIENT: u64 = 0;

#[derive(Default)]
struct Session {
    resources: BTreeSet<String>,
    listener: Option<AbortOnDropHandle<()>>,
}

pub struct Link {
    channel: Channel,
    greeting: Greeting,
    pid: Option<u32>,
    process: Mutex<Option<Process>>,
    /// The older transport's stream.
    stream: Option<AbortOnDropHandle<()>>,
    session: tokio::sync::Mutex<Session>,
    logging: AtomicBool,
}

impl Link {
    pub async fn new(
        channel: Channel,
        greeting: Greeting,
        process: Option<Process>,
        stream: Option<AbortOnDropHandle<()>>,
    ) -> Self {
        channel.calls.established.store(true, Ordering::SeqCst);
        channel.calls.ending().inspect(|why| channel.calls.report_end(why));
        let pid = process.as_ref().and_then(|process| process.pid);
        let link = Self {
            channel,
            greeting,
            pid,
            process: process.into(),
            stream,
            session: Default::default(),
            logging: false.into(),
        };
        link.listen(&mut *link.session.lock().await).await;
        link
    }

    async fn listen(&self, session: &mut Session) {
        let announces = |capability: &Json| {
            ["listChanged", "subscribe"]
                .iter()
                .any(|key| Object::split(capability).get(key).is_some_and(Json::is_true))
        };
        let wanted = match &self.channel.wire {
            _ if self.channel.modern => self.greeting.capabilities.values().any(announces),
            Wire::Http(endpoint) => endpoint.is_streamable(),
            Wire::Lines(_) => false,
        };
        if wanted {
            // The new stream opens before the old one closes, so that nothing falls between them.
            session.listener = Some(listen(&self.channel, &session.resources).await);
        }
    }

    fn session_id(&self) -> Option<HeaderValue> {
        if let Wire::Http(endpoint) = &self.channel.wire { endpoint.session() } else { None }
    }

    /// Sends a request. If the server has forgotten its session, nothing ran: greets it again and sends once more.
    async fn send(&self, request: &Request<'_>) -> Result<Object, Failure> {
        let own = request.method.ends_with("/list");
        let (client, session_id) =
            ((!own).then(|| request.peer.map_or(NO_CLIENT, |peer| peer.client())), self.session_id());
        match self.channel.call(request, client).await {
            Err(Failure::NotStarted(error))
                if session_id.is_some() && matches!(status_of(&error), Some(400 | 404)) =>
            {
                Box::pin(self.renew(session_id)).await?;
                Box::pin(self.channel.call(request, client)).await
            }
            answered => answered,
        }
    }

    async fn renew(&self, forgotten: Option<HeaderValue>) -> Result<(), Error> {
        let mut session = self.session.lock().await;
        if self.session_id() == forgotten {
            handshake::initialize(&self.channel).await?;
            self.logging.store(false, Ordering::Relaxed);
            self.listen(&mut session).await;
            for uri in &session.resources {
                self.own("resources/subscribe", Object::new().with("uri", Json::of(uri))).await;
            }
            relist(&self.channel.calls);
        }
        Ok(())
    }

    /// A request of Arbora's own, whose failure spoils nothing.
    async fn own(&self, method: &'static str, params: Object) {
        if let Err(failure) =
            self.channel.call(&Request::new(method, params, Duration::from_secs(5)), None).await
        {
            self.channel.calls.events.printed(&format!("{method} failed: {}", failure.into_error().message));
        }
    }

    /// The modern era has no such requests: it names the resources when it opens its stream.
    async fn follow(&self, request: Request<'_>) -> Result<Object, Failure> {
        let (uri, on) = (
            request.params.string("uri").unwrap_or_default().into_owned(),
            request.method == "resources/subscribe",
        );
        if on && self.session.lock().await.resources.len() >= MOST_SUBSCRIPTIONS {
            return Err(Error::invalid(format!(
                "a server can follow at most {MOST_SUBSCRIPTIONS} resources"
            ))
            .into());
        }
        let result = if self.channel.modern { Object::new() } else { self.send(&request).await? };
        let mut session = self.session.lock().await;
        let changed = if on { session.resources.insert(uri) } else { session.resources.remove(&uri) };
        if changed && self.channel.modern {
            self.listen(&mut session).await;
        }
        Ok(result)
    }

    /// Answers a modern server's `input_required` results until it gives a complete one.
    async fn rounds(&self, mut request: Request<'_>) -> Result<Object, Failure> {
        if let Some(answers) = request.peer.and_then(|peer| peer.early_answers()) {
            request.params.set("inputResponses", answers.clone());
        }
        for round in 0..MOST_ROUNDS {
            let mut result = self.send(&request).await.map_err(|failure| match failure {
                // An earlier round has run.
                Failure::NotStarted(error) if round > 0 => Failure::Uncertain(error),
                failure => failure,
            })?;
            if result.string("resultType").as_deref() != Some("input_required") {
                return Ok(result);
            }
            request.params.retain(|key| key != "inputResponses" && key != "requestState");
            if let Some(answers) = Box::pin(self.ask(&request, result.object("inputRequests"))).await? {
                request.params.set("inputResponses", answers.to_json());
            }
            if let Some(state) = result.take("requestState") {
                request.params.set("requestState", state);
            }
        }
        Err(Failure::Failed(Error::new(
            Code::ServerError,
            format!("the server asked for input more than {MOST_ROUNDS} times"),
        )))
    }

    async fn ask(&self, request: &Request<'_>, requests: Object) -> Result<Option<Object>, Failure> {
        if requests.is_empty() {
            tokio::time::sleep(Duration::from_millis(100)).await;
            return Ok(None);
        }
        let question = |(key, request): (std::borrow::Cow<'_, str>, &Json)| {
            let request = Object::split(request);
            let method = request.string("method").unwrap_or_default().into_owned();
            self.channel.labelled(Question {
                key: key.into_owned(),
                method,
                params: request.object("params"),
            })
        };
        let questions: Vec<Question> = requests.iter().map(question).collect();
        let peer = request.peer.filter(|peer| questions.iter().all(|question| peer.can_answer(question)));
        let unable = || {
            Failure::Failed(Error::new(
                Code::ServerError,
                "the server asked for input that this client cannot give",
            ))
        };
        peer.ok_or_else(unable)?.ask(questions).await.map(Some).map_err(Failure::Uncertain)
    }
}

#[async_trait]
impl ToolServer for Link {
    fn greeting(&self) -> &Greeting {
        &self.greeting
    }

    fn pid(&self) -> Option<u32> {
        self.pid
    }

    async fn request(&self, request: Request<'_>) -> Result<Object, Failure> {
        if matches!(request.method, "resources/subscribe" | "resources/unsubscribe") {
            return Box::pin(self.follow(request)).await;
        }
        if self.channel.modern {
            return Box::pin(self.rounds(request)).await;
        }
        // A legacy server has one level for all its clients, so it sends everything and each peer filters.
        if request.peer.is_some_and(|peer| peer.log_level().is_some())
            && self.greeting.capabilities.contains_key("logging")
            && !self.logging.swap(true, Ordering::Relaxed)
        {
            Box::pin(self.own("logging/setLevel", Object::new().with("level", Json::of("debug")))).await;
        }
        self.send(&request).await
    }

    async fn stop(&self) {
        self.channel.calls.end("it was stopped");
        self.stream.as_ref().inspect(|stream| stream.abort());
        let process = self.process.lock().take();
        match (process, &self.channel.wire) {
            (Some(process), _) => process.stop().await,
            (None, Wire::Http(endpoint)) => endpoint.end_session().await,
            (None, Wire::Lines(_)) => {}
        }
        if let Ok(mut session) = self.session.try_lock() {
            session.listener = None;
        }
    }
}
