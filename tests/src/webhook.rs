//! A receiver of push notifications.

use std::ops::Deref;
use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use parking_lot::Mutex;

use crate::server::{Received, Server};

#[derive(Default)]
struct State {
    status: u16,
    location: Option<String>,
    accepted: Vec<Received>,
}

/// It accepts every request until it is told otherwise.
pub struct Webhook {
    server: Server,
    state: Arc<Mutex<State>>,
}

impl Webhook {
    pub async fn start() -> Self {
        let state = Arc::new(Mutex::new(State { status: 200, ..State::default() }));
        let shared = state.clone();
        let server = Server::start(move |request| {
            let mut state = shared.lock();
            if state.status == 200 {
                state.accepted.push(request.clone());
            }
            let response = Response::builder().status(state.status);
            let response = state.location.iter().fold(response, |it, url| it.header("location", url));
            response.body(Body::empty()).unwrap()
        });
        Self { server: server.await, state }
    }

    /// Answers with this status from now on.
    pub fn answer(&self, status: u16) {
        self.state.lock().status = status;
    }

    /// Answers with this status and `Location` from now on.
    pub fn redirect(&self, status: u16, location: &str) {
        self.state.lock().location = Some(location.into());
        self.answer(status);
    }

    /// The requests that it answered with 200, in order.
    pub fn accepted(&self) -> Vec<Received> {
        self.state.lock().accepted.clone()
    }
}

impl Deref for Webhook {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
