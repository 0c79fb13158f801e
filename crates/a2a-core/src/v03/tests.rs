use proptest::{collection::vec, option, prelude::*};
use serde_json::{Value, json};

use super::*;
use crate::{Authentication, Chunk, Part, PushConfig, Role, State};

fn read(json: &Json) -> Result<Message, arbora_kernel::Error> {
    json.decode::<WireMessage>().unwrap().try_into()
}

fn metadata() -> impl Strategy<Value = Option<Json>> {
    option::of(".*".prop_map(|text| Json::of(&json!({"note": text}))))
}

/// Any part but text or data with a file's name or type, for which 0.3 has no place.
fn part() -> impl Strategy<Value = Part> {
    let data = [r#"{"n":123456789012345678901234567890}"#, r#"{"value":1}"#, "[1.50]", r#""text""#, "null"];
    let file = prop_oneof![
        "([A-Za-z0-9+/]{4})*".prop_map(|raw| Part { raw: Some(raw), ..Part::default() }),
        ".*".prop_map(|url| Part { url: Some(url), ..Part::default() }),
    ];
    let part = prop_oneof![
        ".*".prop_map(Part::text),
        proptest::sample::select(data.to_vec()).prop_map(|data| Part::data(Json::literal(data))),
        (file, ".*", ".*").prop_map(|(file, filename, media_type)| Part { filename, media_type, ..file }),
    ];
    (part, metadata()).prop_map(|(part, metadata)| Part { metadata, ..part })
}

proptest! {
    #[test]
    fn a_message_survives_the_round_trip(
        [message_id, context_id, task_id] in [".*", ".*", ".*"],
        role in prop_oneof![Just(Role::User), Just(Role::Agent)],
        parts in vec(part(), 0..4),
        metadata in metadata(),
        [extensions, reference_task_ids] in [vec(".*", 0..2), vec(".*", 0..2)],
    ) {
        let sent = Message { message_id, context_id, task_id, role, parts, metadata, extensions, reference_task_ids };
        prop_assert_eq!(read(&message(&sent)), Ok(sent));
    }

    #[test]
    fn a_push_config_survives_the_round_trip(
        [id, task_id, url, token] in [".*", ".*", ".*", ".*"],
        authentication in option::of([".*", ".*"]),
    ) {
        let authentication = authentication.map(|[scheme, credentials]| Authentication { scheme, credentials });
        let sent = PushConfig { id, task_id, url, token, authentication };
        let wire = arbora_kernel::Object::split(&push_config(&sent));
        let config: WirePush = wire.get("pushNotificationConfig").unwrap().decode().unwrap();
        let back = PushConfig { task_id: wire.string("taskId").unwrap().into(), ..config.into() };
        prop_assert_eq!(Json::of(&back), Json::of(&sent));
    }
}

#[test]
fn a_task_and_its_events_take_the_old_names() {
    let value = |json: Json| json.decode::<Value>().unwrap();
    let said = Message::new("m", Role::Agent, vec![Part::data(Json::literal("[1]"))]);
    let status =
        Status { state: State::InputRequired, message: Some(said), timestamp: Timestamp::UNIX_EPOCH };
    let part = json!({"kind": "data", "data": {"value": [1]}, "metadata": {"data_part_compat": true}});
    let said = json!({"kind": "message", "messageId": "m", "role": "agent", "parts": [part]});
    let old_status =
        json!({"state": "input-required", "message": said, "timestamp": "1970-01-01T00:00:00.000000Z"});
    let file = Part { raw: Some("-_8".into()), filename: "a.bin".into(), ..Part::default() };
    let artifact = Artifact::new("a", vec![file]);
    let old_artifact =
        json!({"artifactId": "a", "parts": [{"kind": "file", "file": {"bytes": "+/8=", "name": "a.bin"}}]});

    let whole = Task {
        created_at: Default::default(),
        id: "t".into(),
        context_id: "c".into(),
        status: status.clone(),
        artifacts: vec![artifact.clone()],
        history: vec![],
        metadata: Json::EMPTY,
    };
    assert_eq!(
        value(task(&whole)),
        json!({"kind": "task", "id": "t", "contextId": "c", "status": old_status, "artifacts": [old_artifact], "metadata": {}})
    );
    assert_eq!(
        value(event(&Event::Status(status), "t", "c", true)),
        json!({"kind": "status-update", "taskId": "t", "contextId": "c", "status": old_status, "final": true})
    );
    assert_eq!(
        value(event(&Event::Artifact(Chunk { artifact, append: true, last_chunk: false }), "t", "c", false)),
        json!({
            "kind": "artifact-update", "taskId": "t", "contextId": "c",
            "artifact": old_artifact, "append": true, "lastChunk": false,
        })
    );
}

#[test]
fn a_part_that_belies_its_kind_is_refused() {
    for part in [
        json!({"kind": "text"}),
        json!({"kind": "file", "text": "a"}),
        json!({"kind": "data", "data": [1]}),
        json!({"text": "a", "data": {}}),
    ] {
        let sent = Json::of(&json!({"messageId": "m", "role": "user", "parts": [part]}));
        assert_eq!(read(&sent).unwrap_err().code, arbora_kernel::Code::InvalidArgument, "{part}");
    }
}
