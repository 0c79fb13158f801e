//! The HTTP+JSON form of each method.

use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::A2a;
use crate::json::{encode, take};

pub fn request(client: &A2a, method: &str, mut params: Value) -> RequestBuilder {
    let mut id = |name| take(&mut params, name).as_str().expect(name).to_owned();
    let configs = |task| format!("/tasks/{task}/pushNotificationConfigs");
    let (verb, path) = match method {
        "SendMessage" => (Method::POST, "/message:send".into()),
        "SendStreamingMessage" => (Method::POST, "/message:stream".into()),
        "GetTask" => (Method::GET, format!("/tasks/{}", id("id"))),
        "ListTasks" => (Method::GET, "/tasks".into()),
        "CancelTask" => (Method::POST, format!("/tasks/{}:cancel", id("id"))),
        "SubscribeToTask" => (Method::POST, format!("/tasks/{}:subscribe", id("id"))),
        "CreateTaskPushNotificationConfig" => (Method::POST, configs(id("taskId"))),
        "ListTaskPushNotificationConfigs" => (Method::GET, configs(id("taskId"))),
        "GetTaskPushNotificationConfig" => (Method::GET, configs(id("taskId")) + "/" + &id("id")),
        "DeleteTaskPushNotificationConfig" => (Method::DELETE, configs(id("taskId")) + "/" + &id("id")),
        "GetExtendedAgentCard" => (Method::GET, "/extendedAgentCard".into()),
        _ => panic!("HTTP+JSON has no {method}"),
    };
    if verb == Method::POST {
        return client
            .request(verb, &path)
            .header("content-type", "application/a2a+json")
            .body(encode(&params));
    }
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let pairs = params.as_object().unwrap().iter().map(|(name, value)| (name, plain(value)));
    let query = Serializer::new(String::new()).extend_pairs(pairs).finish();
    client.request(verb, &if query.is_empty() { path } else { format!("{path}?{query}") })
}
