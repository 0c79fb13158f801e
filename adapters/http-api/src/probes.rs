//! Health and metrics.

use arbora_kernel::{Error, Json};
use axum::{extract::Request, response::Response};
use http::{HeaderValue, StatusCode, header};

use crate::{Api, rest::json_response};

impl Api {
    pub(crate) fn alive(&self) -> Response {
        json_response(StatusCode::OK, &Json::literal(r#"{"status":"ok"}"#))
    }

    pub(crate) fn ready(&self) -> Result<Response, Error> {
        self.pipeline.check_ready().map(|()| self.alive())
    }

    /// The Prometheus text format.
    pub(crate) async fn metrics(&self, request: Request) -> Result<Response, Error> {
        self.accept(request).await?;
        let mut text = String::from(
            "# HELP arbora_calls_total Calls, by how they ended.\n# TYPE arbora_calls_total counter\n",
        );
        text.extend(
            self.pipeline
                .answers()
                .map(|(outcome, count)| format!("arbora_calls_total{{outcome=\"{outcome}\"}} {count}\n")),
        );
        let mut response = Response::new(text.into());
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4"));
        Ok(response)
    }
}
