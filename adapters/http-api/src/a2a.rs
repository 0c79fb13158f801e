use a2a_server::{Endpoint, HttpRequest};
use axum::{extract::Request, response::Response};

use crate::Api;

impl Api {
    /// All of `/a2a`, and the cards.
    pub(crate) async fn a2a(&self, endpoint: &Endpoint<'_>, request: Request) -> Response {
        let site = self.site.load_full();
        let answered = match endpoint.is_card() {
            true => self.a2a.serve_card(endpoint, &site.url, &request.into_parts().0),
            false => match self.accept(request).await {
                Ok((caller, parts, body)) => {
                    self.a2a.serve_http(HttpRequest { endpoint, site: &site.url, parts, body, caller }).await
                }
                Err(error) => Err(endpoint.refuse(error)),
            },
        };
        answered.unwrap_or_else(|refusal| self.advise(refusal.response, &refusal.error, ""))
    }
}
