use axum::{extract::Request, response::Response};
use mcp_server::HttpRequest;

use crate::Api;

impl Api {
    /// `/mcp`, or with a name `/mcp/servers/{name}`.
    pub(crate) async fn mcp(&self, server: Option<String>, request: Request) -> Response {
        let uri = request.uri().clone();
        let (caller, parts, body) = match self.accept(request).await {
            Ok(accepted) => accepted,
            Err(error) => return self.refuse(uri.path(), error),
        };
        let (method, headers, server) = (parts.method, parts.headers, server.map(Into::into));
        self.mcp
            .serve_http(HttpRequest { method, headers, body, caller, server, standing: &self.standing })
            .await
    }
}
