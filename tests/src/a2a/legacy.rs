//! Version 0.3: requests are put into its shapes, and answers are checked and taken out of them.

use serde_json::{Value, json};

use crate::json::{merge, take};

/// A file's members in versions 1.0 and 0.3.
const FILE: [(&str, &str); 4] =
    [("raw", "bytes"), ("url", "uri"), ("mediaType", "mimeType"), ("filename", "name")];

pub fn request(method: &str, mut params: Value) -> (&'static str, Value) {
    let config = |params: &Value| json!({"id": params["taskId"], "pushNotificationConfigId": params["id"]});
    match method {
        "SendMessage" => ("message/send", write_send(params)),
        "SendStreamingMessage" => ("message/stream", write_send(params)),
        "GetTask" => ("tasks/get", params),
        "ListTasks" => {
            edit(&mut params, "status", |state| *state = short(state.as_str().unwrap()).into());
            ("tasks/list", params)
        }
        "CancelTask" => ("tasks/cancel", params),
        "SubscribeToTask" => ("tasks/resubscribe", params),
        "CreateTaskPushNotificationConfig" => {
            let task = take(&mut params, "taskId");
            let params = json!({"taskId": task, "pushNotificationConfig": write_config(params)});
            ("tasks/pushNotificationConfig/set", params)
        }
        "ListTaskPushNotificationConfigs" => {
            ("tasks/pushNotificationConfig/list", json!({"id": params["taskId"]}))
        }
        "GetTaskPushNotificationConfig" => ("tasks/pushNotificationConfig/get", config(&params)),
        "DeleteTaskPushNotificationConfig" => ("tasks/pushNotificationConfig/delete", config(&params)),
        "GetExtendedAgentCard" => ("agent/getAuthenticatedExtendedCard", params),
        _ => panic!("version 0.3 has no {method}"),
    }
}

pub fn result(method: &str, mut result: Value) -> Value {
    match method {
        "SendMessage" => return event(result),
        "GetTask" | "CancelTask" => read_task(&mut result),
        "ListTasks" => each(&mut result, "tasks", read_task),
        "CreateTaskPushNotificationConfig" | "GetTaskPushNotificationConfig" => read_config(&mut result),
        "ListTaskPushNotificationConfigs" => {
            result = json!({"configs": result});
            each(&mut result, "configs", read_config);
        }
        _ => {}
    }
    result
}

pub fn event(mut event: Value) -> Value {
    let name = match event["kind"].as_str() {
        Some("task") => {
            read_task(&mut event);
            "task"
        }
        Some("message") => {
            read_message(&mut event);
            "message"
        }
        Some("status-update") => {
            assert!(take(&mut event, "final").is_boolean(), "{event}");
            read_status(&mut event["status"]);
            "statusUpdate"
        }
        Some("artifact-update") => {
            each(&mut event["artifact"], "parts", read_part);
            // Version 1.0 leaves a false flag out.
            event.as_object_mut().unwrap().retain(|_, member| *member != false);
            "artifactUpdate"
        }
        _ => panic!("expected an event of version 0.3: {event}"),
    };
    take(&mut event, "kind");
    json!({name: event})
}

/// `TASK_STATE_INPUT_REQUIRED` as `input-required`.
pub fn short(state: &str) -> String {
    state.strip_prefix("TASK_STATE_").expect(state).to_lowercase().replace('_', "-")
}

fn write_send(mut params: Value) -> Value {
    edit(&mut params, "message", |message| {
        message["kind"] = "message".into();
        edit(message, "role", |role| {
            *role = role.as_str().unwrap().replace("ROLE_", "").to_lowercase().into()
        });
        each(message, "parts", write_part);
    });
    edit(&mut params, "configuration", |configuration| {
        configuration["blocking"] = (take(configuration, "returnImmediately") != true).into();
        if let config @ Value::Object(_) = take(configuration, "taskPushNotificationConfig") {
            configuration["pushNotificationConfig"] = write_config(config);
        }
    });
    params
}

fn write_part(part: &mut Value) {
    let kind = ["text", "data"].into_iter().find(|kind| part.get(kind).is_some()).unwrap_or("file");
    part["kind"] = kind.into();
    for (new, old) in FILE {
        if kind == "file" && part.get(new).is_some() {
            part["file"][old] = take(part, new);
        }
    }
}

fn write_config(mut config: Value) -> Value {
    edit(&mut config, "authentication", |it| it["schemes"] = json!([take(it, "scheme")]));
    config
}

fn read_task(task: &mut Value) {
    assert_eq!(take(task, "kind"), "task", "{task}");
    read_status(&mut task["status"]);
    each(task, "history", read_message);
    each(task, "artifacts", |artifact| each(artifact, "parts", read_part));
}

fn read_status(status: &mut Value) {
    lengthen(&mut status["state"], "TASK_STATE_");
    edit(status, "message", read_message);
}

fn read_message(message: &mut Value) {
    assert_eq!(take(message, "kind"), "message", "{message}");
    lengthen(&mut message["role"], "ROLE_");
    each(message, "parts", read_part);
}

fn read_part(part: &mut Value) {
    let kind = take(part, "kind");
    assert!(kind.as_str().is_some_and(|kind| part.get(kind).is_some()), "kind {kind}: {part}");
    let file = take(part, "file");
    for (new, old) in FILE {
        if let Some(value) = file.get(old) {
            part[new] = value.clone();
        }
    }
}

fn read_config(config: &mut Value) {
    let inner = take(config, "pushNotificationConfig");
    merge(config, &inner);
    edit(config, "authentication", |it| it["scheme"] = take(it, "schemes")[0].take());
}

fn lengthen(name: &mut Value, prefix: &str) {
    let short = name.as_str().unwrap();
    assert_eq!(short, short.to_lowercase(), "expected a name of version 0.3");
    *name = format!("{prefix}{}", short.to_uppercase().replace('-', "_")).into();
}

fn edit(object: &mut Value, key: &str, change: impl FnOnce(&mut Value)) {
    if let Some(member) = object.get_mut(key) {
        change(member);
    }
}

fn each(object: &mut Value, key: &str, change: impl FnMut(&mut Value)) {
    edit(object, key, |list| list.as_array_mut().expect(key).iter_mut().for_each(change));
}
