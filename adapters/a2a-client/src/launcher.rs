use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use arbora_invoke::async_trait;
use arbora_kernel::{Entropy, net};
use fleet_runtime::{Events, Greeting, Launcher, ServerSpec, ToolServer, Transport};
use http_client::Route;
use reqwest::{Client, Url};
use secrecy::ExposeSecret;

use crate::{agent::Agent, card::Card, http::Http, remote::Remote, tools};

/// Many servers close an idle connection after five seconds. A message that met that close would be uncertain.
const IDLE: Duration = Duration::from_secs(4);

pub struct A2aLauncher {
    entropy: Arc<dyn Entropy>,
    result_bytes: usize,
    /// By route, each built on first use.
    clients: [OnceLock<Result<Client, String>>; Route::COUNT],
}

impl A2aLauncher {
    pub fn new(entropy: Arc<dyn Entropy>, result_bytes: usize) -> Self {
        Self { entropy, result_bytes, clients: Default::default() }
    }

    fn client(&self, route: Route) -> Result<Client, String> {
        let build = || route.builder().pool_idle_timeout(IDLE).build();
        self.clients[route as usize]
            .get_or_init(|| build().map_err(|error| net::cause(&error).to_string()))
            .clone()
    }
}

#[async_trait]
impl Launcher for A2aLauncher {
    async fn launch(
        &self,
        spec: &ServerSpec,
        events: Arc<dyn Events>,
    ) -> Result<Arc<dyn ToolServer>, String> {
        let Ok(Transport::Agent { url, headers }) = &spec.transport else {
            return Err("it is not an A2A agent".into());
        };
        let url = Url::parse(url.expose_secret()).map_err(|_| "its address is not a URL")?;
        let http = Http {
            client: self.client(Route::to(&url))?,
            headers: http_client::secret_headers(headers)?,
            most_bytes: self.result_bytes,
        };
        let card = Card::fetch(&http, &url).await?;
        let remote = Remote { interface: card.interface(&url)?, http, spec: spec.clone(), events };
        Ok(Arc::new(Agent {
            remote: remote.into(),
            entropy: self.entropy.clone(),
            greeting: Greeting { capabilities: tools::capabilities(), instructions: None },
            tools: tools::list(&card.summary()),
        }))
    }
}
