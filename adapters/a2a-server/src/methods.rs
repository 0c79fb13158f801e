//! The table of methods, which each binding and version reads a request into.

mod push;
mod send;
mod tasks;

use a2a_core::{Desk, Dialect};
use arbora_invoke::Surface;
use arbora_kernel::{Caller, Code, Error, Json};

use crate::{A2aServer, HttpRequest, errors::Fault, events::Events, params::Params};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    SetPush,
    GetPush,
    ListPush,
    DeletePush,
    ExtendedCard,
}

/// Each method's JSON-RPC name in versions 1.0 and 0.3.
const NAMES: &[(Method, &str, &str)] = &[
    (Method::Send, "SendMessage", "message/send"),
    (Method::Stream, "SendStreamingMessage", "message/stream"),
    (Method::Get, "GetTask", "tasks/get"),
    (Method::List, "ListTasks", "tasks/list"),
    (Method::Cancel, "CancelTask", "tasks/cancel"),
    (Method::Subscribe, "SubscribeToTask", "tasks/resubscribe"),
    (Method::SetPush, "CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set"),
    (Method::GetPush, "GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get"),
    (Method::ListPush, "ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list"),
    (Method::DeletePush, "DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete"),
    (Method::ExtendedCard, "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"),
];

impl Method {
    pub fn named(name: &str, dialect: Dialect) -> Result<Self, Fault> {
        let row = NAMES.iter().find(|(_, v1, v03)| name == *v1 || name == *v03);
        let &(method, v1, v03) = row.ok_or_else(Fault::no_method)?;
        match dialect {
            Dialect::V1 if name != v1 => Err(Fault::version(&format!("version 1.0 calls this method {v1}"))),
            Dialect::V03 if name != v03 => {
                Err(Fault::version("this method needs the header A2A-Version: 1.0"))
            }
            _ => Ok(method),
        }
    }
}

pub enum Answer {
    Json(Json),
    Events(Box<Events>),
}

/// One call of a method.
struct Exchange<'a> {
    request: &'a HttpRequest<'a>,
    desk: Desk,
    dialect: Dialect,
    params: Params,
}

/// The token decides the tenant. A request may only repeat it.
pub fn check_tenant(params: &Params, caller: &Caller) -> Result<(), Error> {
    match params.text("tenant")? {
        Some(tenant) if tenant != caller.tenant => {
            Err(Error::new(Code::PrincipalNotAllowed, "the request's tenant is not the token's"))
        }
        _ => Ok(()),
    }
}

impl A2aServer {
    pub(crate) async fn answer(
        &self,
        request: &HttpRequest<'_>,
        method: Method,
        dialect: Dialect,
        params: Params,
    ) -> Result<Answer, Error> {
        check_tenant(&params, &request.caller)?;
        let desk = self.tasks.desk(request.caller.clone(), Surface::A2a);
        let exchange = Exchange { request, desk, dialect, params };
        let json = match method {
            Method::Send => exchange.send().await,
            Method::Stream => return exchange.stream().await.map(Answer::Events),
            Method::Get => exchange.get().await,
            Method::List => exchange.list().await,
            Method::Cancel => exchange.cancel().await,
            Method::Subscribe => return exchange.subscribe().await.map(Answer::Events),
            Method::SetPush => exchange.set_push().await,
            Method::GetPush => exchange.get_push().await,
            Method::ListPush => exchange.list_push().await,
            Method::DeletePush => exchange.delete_push().await,
            Method::ExtendedCard => self.extended_card(request, dialect),
        };
        json.map(Answer::Json)
    }
}
