//! A caller's message as a model's input.

use a2a_core::{Content, Message, Part};
use arbora_kernel::{Code, Error};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use crate::Input;

pub const MODES: [&str; 7] =
    ["text/plain", "text/markdown", "application/json", "image/png", "image/jpeg", "image/gif", "image/webp"];
/// Besides `text/*` and the `+json`, `+xml` and `+yaml` types.
const TEXT_TYPES: [&str; 6] = ["json", "xml", "yaml", "x-yaml", "toml", "x-ndjson"];

pub fn of(message: &Message) -> Result<Vec<Input>, Error> {
    let inputs: Vec<Input> = message.parts.iter().map(input).collect::<Result<_, _>>()?;
    if inputs.iter().all(|input| matches!(input, Input::Text(text) if text.trim().is_empty())) {
        return Err(Error::invalid("the message is empty"));
    }
    Ok(inputs)
}

fn input(part: &Part) -> Result<Input, Error> {
    let unsupported = |why: &str| Error::new(Code::ContentTypeNotSupported, why).with("supported", MODES);
    let media_type = part.media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let is_text = media_type.starts_with("text/")
        || media_type.strip_prefix("application/").is_some_and(|name| TEXT_TYPES.contains(&name))
        || ["+json", "+xml", "+yaml"].iter().any(|suffix| media_type.ends_with(suffix));
    match (part.content(), part.bytes()) {
        (Some(Content::Text(text)), _) => Ok(Input::Text(text.into())),
        (Some(Content::Data(data)), _) => Ok(Input::Text(data.to_string())),
        (_, Some(bytes)) if is_text => {
            let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
            let text = text.ok_or_else(|| unsupported("a text file must be in UTF-8"))?;
            Ok(Input::Text(format!("File {:?}:\n{}", part.filename, text.trim_start_matches('\u{feff}'))))
        }
        (_, Some(bytes)) if MODES.contains(&&*media_type) => {
            Ok(Input::Image { media_type, base64: BASE64_STANDARD.encode(bytes) })
        }
        (_, Some(_)) => {
            Err(unsupported("a file's media type must be that of text, or of a PNG, JPEG, GIF or WebP image"))
        }
        // Neither the host nor its model's server fetches what a caller names.
        (_, None) => Err(unsupported("a file must come as bytes, not as a URL")),
    }
}
