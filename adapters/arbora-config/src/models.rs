//! A `[models.NAME]` table, and the key that it names.

use std::collections::BTreeSet;

use http::HeaderValue;
use secrecy::{ExposeSecret, SecretString};

use crate::{
    Env, Result, address,
    declare::{Setting, Shape, section},
    expand,
    node::Node,
    values::is_span,
};

section! {
    #[derive(Clone, Debug)]
    pub struct ModelProfile {
        /// Required. The base address of an OpenAI-compatible API, with or without `/chat/completions`.
        url: SecretString { example(r#""https://api.openai.com/v1""#) }
            if |url| address::web(url.expose_secret()).is_some(),
            else "must be a URL that starts with http:// or https://";
        /// Required. The name that the server knows the model by.
        model: String { example(r#""gpt-5""#) } if |model| !model.trim().is_empty(), else "must not be empty";
        /// The variable that holds the API key. While it is unset, runs on this profile are refused.
        api_key_env: Option<KeyVariable> { example(r#""OPENAI_API_KEY""#) };
        /// The name that callers see. By default, `model`.
        display_name: String { or_key("model"), example(r#""GPT-5""#) };
        /// The provider that callers see.
        provider: String { or("openai-compatible") };
        /// How many tokens the model can take in. A longer conversation is cut down to fit.
        context_tokens: u64 { or(32_768) } if |tokens| *tokens > 0, else "must be above zero";
        /// The longest answer to ask for. By default the server decides.
        max_output_tokens: Option<u64> { example("4096") }
            if |tokens| *tokens != Some(0), else "must be above zero";
        /// The longest that the server may be silent.
        timeout_seconds: u64 { or(120) } if is_span, else "must be above zero and up to a year";
        /// The tenants that can use the profile. By default, every tenant.
        tenants: Option<BTreeSet<String>> { example(r#"["local"]"#) };
    }
    plus {
        /// What `api_key_env` holds, or why the profile cannot be used.
        api_key: Result<Option<SecretString>, String> = Ok(None);
    }
    then read_key
}

/// The name of a variable, unless someone has put the key itself there.
#[derive(Clone, Debug)]
pub struct KeyVariable(SecretString);

impl Setting for KeyVariable {
    fn shape() -> Shape {
        Shape::Value("the name of a variable".into())
    }

    fn read(node: &Node, _: Env<'_>) -> Result<Self> {
        expand::variable_name(node).map(|name| Self(name.into()))
    }
}

impl KeyVariable {
    fn key(&self, env: Env<'_>) -> Result<SecretString, String> {
        let name = self.0.expose_secret();
        let shown = if is_usual(name) { name } else { "that api_key_env names" };
        match env(name).as_deref().unwrap_or_default().trim() {
            "" => Err(format!("needs the variable {shown}, which is not set")),
            key if HeaderValue::try_from(key).is_ok() && key.is_ascii() => Ok(key.into()),
            _ => Err(format!("needs the variable {shown} to be one line of printable ASCII")),
        }
    }
}

/// Short words in capitals, perhaps numbered. Anything else may be a key that passes for a name.
fn is_usual(name: &str) -> bool {
    name.split('_').all(|word| {
        word.len() <= 16 && !word.contains(char::is_lowercase) && word.matches(char::is_numeric).count() <= 2
    })
}

fn read_key(profile: &mut ModelProfile, _: &Node, env: Env<'_>) -> Result<()> {
    profile.api_key = profile.api_key_env.as_ref().map(|variable| variable.key(env)).transpose();
    Ok(())
}

impl ModelProfile {
    pub(crate) fn warning(&self, table: &Node) -> Option<String> {
        let warning = match &self.api_key {
            Err(why) => table.get("api_key_env").error(format!("{why}; runs on this profile are refused")),
            Ok(Some(_)) if !address::is_protected(self.url.expose_secret()) => {
                table.get("url").error("is plain http, so the network can read the key; use https")
            }
            Ok(_) => return None,
        };
        Some(warning.to_string())
    }
}
