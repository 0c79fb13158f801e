//! What an agent said of a task, and the tool result that tells it.

use a2a_core::{Content, Part, State, v03::WirePart};
use arbora_kernel::{Json, Object};
use serde_json::json;

use crate::card::objects;

/// The data parts by which an Arbora host says that a task waits for a decision there, and takes no message.
const WAITS: [&str; 4] = ["pending_call", "held_item", "uncertain_effect", "remote_wait"];

pub struct Report {
    /// None if the agent replied with a message alone.
    pub task_id: Option<String>,
    context_id: Option<String>,
    pub state: State,
    text: String,
    awaits_decision: bool,
    /// As it came, to tell whether the task has moved.
    pub status: Option<Json>,
}

impl Report {
    /// Reads a task or a message, bare or wrapped.
    pub fn read(result: Object, is_v03: bool) -> Option<Self> {
        let wrapped =
            ["task", "message"].into_iter().find_map(|key| result.get(key).filter(|it| it.is_object()));
        let subject = wrapped.map(Object::split).unwrap_or(result);
        let id = |key| subject.string(key).filter(|id| !id.is_empty()).map(String::from);
        let (context_id, status) = (id("contextId"), subject.get("status").cloned());
        if status.is_none() {
            let text = subject.get("parts").map(|_| render(&parts(&subject, is_v03), "\n\n"))?;
            return Some(Self {
                task_id: None,
                context_id,
                state: State::Completed,
                text,
                awaits_decision: false,
                status,
            });
        }
        let said = subject.object("status");
        // Both versions have a state for "not known", which may yet change.
        let state = said.get("state").and_then(|state| state.decode().ok()).unwrap_or(State::Working);
        let artifacts = objects(&subject, "artifacts").filter(|_| state == State::Completed);
        let mut texts: Vec<String> =
            artifacts.map(|artifact| render(&parts(&artifact, is_v03), "")).collect();
        let mut parts = parts(&said.object("message"), is_v03);
        let waits = |data: &Json| WAITS.iter().any(|name| Object::split(data).get(name).is_some());
        let awaits_decision =
            state == State::InputRequired && parts.iter().filter_map(|part| part.data.as_ref()).any(waits);
        if texts.is_empty() {
            if parts.iter().any(|part| part.text.is_some()) {
                parts.retain(|part| part.data.is_none());
            }
            texts.push(render(&parts, "\n\n"));
        }
        Some(Self {
            task_id: Some(id("id")?),
            context_id,
            state,
            text: texts.join("\n\n"),
            awaits_decision,
            status,
        })
    }

    pub fn is_unsuccessful(&self) -> bool {
        self.state.is_final() && self.state != State::Completed
    }

    /// Its text is the agent's words, and then any advice.
    pub fn into_result(self, is_error: bool) -> Object {
        let Self { task_id, context_id, state, text, awaits_decision, .. } = self;
        let (name, id) = (state.as_str(), fleet_runtime::mention(task_id.as_deref().unwrap_or_default()));
        let advice = match state {
            _ if state.is_final() && !text.is_empty() => String::new(),
            _ if state.is_final() => format!("The task's state is {name}."),
            _ if awaits_decision => {
                format!("A person must decide at the agent's own host. Then call `get` with {id}.")
            }
            State::InputRequired => format!("The task's state is {name}. To answer, call `send` with {id}."),
            State::AuthRequired => {
                format!("The task's state is {name}. Once that is met, call `get` or `send` with {id}.")
            }
            _ => format!("The task's state is {name}. To follow it, call `get` with {id} and wait true."),
        };
        let gap = if text.is_empty() || advice.is_empty() { "" } else { "\n\n" };
        let mut data = json!({"task_id": task_id, "context_id": context_id, "state": name, "text": text});
        if awaits_decision {
            data["awaits_decision"] = true.into();
        }
        Object::of(&json!({
            "content": [{"type": "text", "text": format!("{text}{gap}{advice}")}],
            "structuredContent": data,
            "isError": is_error,
        }))
    }
}

/// A part that cannot be read is kept, as an empty one.
fn parts(holder: &Object, is_v03: bool) -> Vec<Part> {
    let read = |part: &Json| match is_v03 {
        true => part.decode::<WirePart>().ok()?.try_into().ok(),
        false => part.decode().ok(),
    };
    holder
        .get("parts")
        .and_then(Json::items)
        .iter()
        .flatten()
        .map(|part| read(part).unwrap_or_default())
        .collect()
}

/// `gap` goes between neighbouring texts, which in an artifact are chunks of one. All else has a line of its own.
fn render(parts: &[Part], gap: &str) -> String {
    let show = |part: &Part| match part.content() {
        Some(Content::Text(text)) => text.to_owned(),
        Some(Content::Data(data)) => data.to_string(),
        Some(Content::Raw(_) | Content::Url(_)) => {
            let name = [&part.filename, &part.media_type].into_iter().find(|name| !name.is_empty());
            format!("[file: {}]", name.map_or("unnamed", |name| name))
        }
        None => "[a part that cannot be read]".into(),
    };
    let runs = parts.chunk_by(|left, right| left.text.is_some() && right.text.is_some());
    Vec::from_iter(runs.map(|run| Vec::from_iter(run.iter().map(show)).join(gap))).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_read_in_either_version() {
        let said = json!({"parts": [{"text": "note"}, {"data": {"hidden": 1}}]});
        let made = json!([
            {"parts": [{"text": "a"}, {"text": "b"}, {"data": {"n": 1}}]},
            {"parts": [{"raw": "AAAA", "filename": "x.png"}, {"url": "https://a.test/", "mediaType": "text/csv"}]},
        ]);
        let old = json!([{"parts": [{"kind": "file", "file": {"bytes": "AAAA", "name": "x.png"}}, {"kind": "odd"}]}]);
        let task = |state, artifacts: &_| json!({"id": "t", "status": {"state": state, "message": said}, "artifacts": artifacts});
        for (reply, is_v03, expected) in [
            (
                json!({"task": task("TASK_STATE_COMPLETED", &made)}),
                false,
                Some((State::Completed, "ab\n{\"n\":1}\n\n[file: x.png]\n[file: text/csv]")),
            ),
            (
                task("completed", &old),
                true,
                Some((State::Completed, "[file: x.png]\n[a part that cannot be read]")),
            ),
            (task("TASK_STATE_COMPLETED", &json!([])), false, Some((State::Completed, "note"))),
            (task("TASK_STATE_FAILED", &made), false, Some((State::Failed, "note"))),
            (task("unknown", &old), true, Some((State::Working, "note"))),
            (json!({"message": said}), false, Some((State::Completed, "note\n{\"hidden\":1}"))),
            (json!({"status": {"state": "working"}}), true, None),
            (json!({}), false, None),
        ] {
            let report = Report::read(Object::of(&reply), is_v03);
            assert_eq!(report.as_ref().map(|report| (report.state, &*report.text)), expected, "{reply}");
        }
    }
}
