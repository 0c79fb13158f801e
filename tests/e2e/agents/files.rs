//! File parts.

use arbora_tests::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::rig::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe\xfb";

fn file(media_type: &str, bytes: &[u8]) -> Value {
    json!({"raw": BASE64_STANDARD.encode(bytes), "mediaType": media_type, "filename": "notes"})
}

#[tokio::test]
async fn an_image_a_text_file_and_data_reach_the_model_in_order_and_again_after_a_crash() {
    let mut rig = Rig::new("").await;
    let text = file("text/csv; charset=utf-8", "\u{feff}naïve,🌳".as_bytes());
    let parts = json!([{"text": "Look."}, file("image/png", PNG), text, {"data": {"n": 1}}]);
    let expected = json!([
        {"type": "text", "text": "Look."},
        {"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{}", BASE64_STANDARD.encode(PNG))}},
        {"type": "text", "text": "File \"notes\":\nnaïve,🌳"},
        {"type": "text", "text": r#"{"n":1}"#},
    ]);
    for binding in Binding::ALL {
        let message = with(message(parts.clone()), "contextId", format!("{binding:?}"));
        rig.alice.caller.a2a(binding).send(message).await.is("completed");
        assert_eq!(rig.prompt().messages()[1]["content"], expected, "{binding:?}");
    }
    rig.crash().await;
    rig.alice.send(with(go(), "contextId", "V03")).await.is("completed");
    assert_eq!(rig.prompt().messages()[1]["content"], expected);
}

#[tokio::test]
async fn a_part_that_is_too_large_or_unsupported_makes_no_task() {
    let rig = Rig::new("[tasks]\nfile_bytes = 1000").await;
    let unsupported = "CONTENT_TYPE_NOT_SUPPORTED";
    for (part, reason) in [
        (file("image/png", &[0; 1001]), "PAYLOAD_TOO_LARGE"),
        (file("text/plain", &[b'a'; 1001]), "PAYLOAD_TOO_LARGE"),
        (file("application/pdf", b"%PDF"), unsupported),
        (file("", b"what"), unsupported),
        (file("text/plain", PNG), unsupported),
        // The model would count a request for it.
        (json!({"url": rig.model.url("/tree.png"), "mediaType": "image/png"}), unsupported),
        (json!({"raw": "not base64!", "mediaType": "image/png"}), "INVALID_PARAMS"),
    ] {
        let answer = rig.refusal(&rig.alice, message(json!([{"text": "Look."}, part]))).await;
        assert_eq!(answer.reason(), reason, "{part}");
    }
    assert_eq!(rig.refusal(&rig.alice, text_message(" \n")).await.reason(), "INVALID_PARAMS");
    rig.alice.send(message(json!([file("image/png", &[0; 1000])]))).await.is("completed");
}
