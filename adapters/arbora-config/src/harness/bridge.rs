//! A harness that speaks only stdio reaches a remote server through `npx mcp-remote`. Arbora needs no bridge.

use super::Draft;
use crate::node::Node;

pub fn bypass(draft: &mut Draft) {
    if let Some(direct) = direct(draft) {
        draft.retain(|key, _| !matches!(*key, "command" | "args" | "cwd"));
        draft.extend(direct);
    }
}

/// None unless the bridge does nothing but forward. With other options or variables, or with an https address
/// and no header, it may be logging in or using a proxy, and is started as written.
fn direct(draft: &Draft) -> Option<[(&'static str, Node); 3]> {
    let (command, args) = (draft.get("command")?, draft.get("args")?);
    let words: Vec<&Node> = [command].into_iter().chain(args.items().ok()?).collect();
    let texts: Vec<&str> = words.iter().map(|word| word.as_str()).collect::<Option<_>>()?;
    let launchers = ["npx", "bunx", "pnpm", "dlx", "-y", "--yes"];
    let package =
        texts.iter().position(|text| !launchers.contains(&text.rsplit('/').next().unwrap_or(text)))?;
    if texts[package].split('@').next() != Some("mcp-remote") {
        return None;
    }
    let (mut url, mut headers, mut transport) = (None, Vec::new(), "http");
    let mut rest = words.iter().zip(&texts).skip(package + 1);
    while let Some((word, text)) = rest.next() {
        match *text {
            "--header" => {
                let (word, text) = rest.next()?;
                let (name, value) = text.split_once(':')?;
                headers.push((name.trim().to_owned(), word.with_text(value.trim())));
            }
            "--transport" => transport = if rest.next()?.1.starts_with("sse") { "sse" } else { "http" },
            "--allow-http" | "--debug" | "--silent" => {}
            _ if url.is_none() && !text.starts_with('-') => url = Some((*word).clone()),
            _ => return None,
        }
    }
    let is_used =
        |(name, _): &(String, Node)| texts.iter().any(|text| text.contains(&format!("${{{name}}}")));
    let url =
        url.filter(|url| !headers.is_empty() || url.as_str().is_some_and(|it| it.starts_with("http://")))?;
    let direct =
        [("url", url), ("headers", args.with_members(headers)), ("transport", args.with_text(transport))];
    draft.get("env")?.members().ok()?.iter().all(is_used).then_some(direct)
}
