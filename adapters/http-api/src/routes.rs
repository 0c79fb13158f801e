use std::sync::Arc;

use a2a_server::{Endpoint, KEY_SET};
use arbora_kernel::{Code, Error};
use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    response::Response,
    routing::get,
};
use http::{HeaderValue, Method, StatusCode, header};
use hyper::{body::Incoming, service::Service};
use hyper_util::service::TowerToHyperService;
use percent_encoding::percent_decode_str;

use crate::{Api, auth::METADATA, rest::json_response};

type Shared = State<Arc<Api>>;

pub struct Routes {
    api: Arc<Api>,
    router: TowerToHyperService<Router>,
}

impl Routes {
    pub fn new(api: Arc<Api>) -> Self {
        let metadata = get(async |api: Shared, request: Request| {
            api.or_refuse("", api.resource_metadata(request.uri().path()))
        });
        let router = Router::new()
            .route(
                "/api/v1/registry",
                get(async |api: Shared, request| api.or_refuse("", api.registry(request).await)),
            )
            .route(
                "/api/v1/openapi.json",
                get(async |api: Shared, request| api.or_refuse("", api.openapi(request).await)),
            )
            .route(
                "/metrics",
                get(async |api: Shared, request| api.or_refuse("", api.metrics(request).await)),
            )
            .route("/health", get(async |api: Shared| api.alive()))
            .route("/health/ready", get(async |api: Shared| api.or_refuse("", api.ready())))
            .route(KEY_SET, get(async |api: Shared| json_response(StatusCode::OK, &api.a2a.key_set())))
            .route(METADATA, metadata.clone())
            .route(&format!("{METADATA}/{{*path}}"), metadata)
            .fallback(async |api: Shared| {
                api.refuse("", Error::new(Code::NotFound, "there is nothing at this path"))
            })
            .with_state(api.clone());
        Self { api, router: TowerToHyperService::new(router) }
    }

    /// The paths that carry calls are matched here, which spares each call the router's boxes and extensions.
    async fn route(&self, request: Request<Incoming>) -> Response {
        let path = request.uri().path();
        let below = |prefix| {
            path.strip_prefix(prefix).map(|rest| percent_decode_str(rest).decode_utf8_lossy().into_owned())
        };
        if let Some(server) = (path == "/mcp").then_some(None).or_else(|| below("/mcp/servers/").map(Some)) {
            return self.api.mcp(server, request.map(Body::new)).await;
        }
        if let Some(op) = below("/api/v1/ops/").filter(|_| request.method() == Method::POST) {
            return self.api.call(op, request.map(Body::new)).await;
        }
        let uri = request.uri().clone();
        if let Some(endpoint) = Endpoint::at(uri.path()) {
            // Boxed, so that the other paths do not carry the room that this one needs.
            return Box::pin(self.api.a2a(&endpoint, request.map(Body::new))).await;
        }
        let Ok(response) = Box::pin(self.router.call(request)).await;
        response
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Response {
        if let Err(error) = self.api.site.load().check(request.headers()) {
            return self.api.refuse("", error);
        }
        let Some(origin) = request.headers().get(header::ORIGIN).cloned() else {
            return self.route(request).await;
        };
        // The origin is an allowed one, so its page may read the answer.
        let mut response = Response::default();
        if request.method() == Method::OPTIONS {
            *response.status_mut() = StatusCode::NO_CONTENT;
            let asked = request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS);
            response
                .headers_mut()
                .extend(asked.map(|asked| (header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone())));
            response
                .headers_mut()
                .insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
        } else {
            response = self.route(request).await;
        }
        response.headers_mut().extend([
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
            (
                header::ACCESS_CONTROL_EXPOSE_HEADERS,
                HeaderValue::from_static("mcp-session-id, www-authenticate, etag"),
            ),
        ]);
        response.headers_mut().append(header::VARY, HeaderValue::from_static("origin"));
        response
    }
}
