use std::sync::Arc;

use arbora_kernel::{Code, Error};
use axum::{
    Router,
    extract::{Path, Request, State},
    response::Response,
    routing::{any, get, post},
};
use http::{HeaderValue, Method, StatusCode, header};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use crate::{Api, auth::METADATA};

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
            .route("/mcp", any(async |api: Shared, request| api.mcp(None, request).await))
            .route(
                "/mcp/servers/{name}",
                any(async |api: Shared, Path(name): Path<String>, request| {
                    api.mcp(Some(name), request).await
                }),
            )
            .route(
                "/api/v1/ops/{*op}",
                post(async |api: Shared, Path(op): Path<String>, request| api.call(op, request).await),
            )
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
            .route(METADATA, metadata.clone())
            .route(&format!("{METADATA}/{{*path}}"), metadata)
            .fallback(async |api: Shared| {
                api.refuse("", Error::new(Code::NotFound, "there is nothing at this path"))
            })
            .with_state(api.clone());
        Self { api, router: TowerToHyperService::new(router) }
    }

    pub async fn answer(&self, request: Request<hyper::body::Incoming>) -> Response {
        if let Err(error) = self.api.site.load().check(request.headers()) {
            return self.api.refuse("", error);
        }
        let Some(origin) = request.headers().get(header::ORIGIN).cloned() else {
            let Ok(response) = self.router.call(request).await;
            return response;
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
            response = self.router.call(request).await.unwrap_or_else(|never| match never {});
        }
        response.headers_mut().extend([
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
            (
                header::ACCESS_CONTROL_EXPOSE_HEADERS,
                HeaderValue::from_static("mcp-session-id, www-authenticate, etag"),
            ),
            (header::VARY, HeaderValue::from_static("origin")),
        ]);
        response
    }
}
