//! Which crate may depend on which.

use std::collections::{HashSet, VecDeque};

use crate::metadata::{Dependency, Metadata, Package};

/// What a pure crate may not link, however indirectly.
const TECHNOLOGIES: [&str; 5] = ["axum", "hyper", "redb", "reqwest", "rmcp"];
const RANDOM_SOURCES: [&str; 2] = ["getrandom", "rand"];
const IMPURE_TOKIO: [&str; 6] = ["fs", "full", "net", "process", "signal", "time"];

pub fn check(metadata: &Metadata) -> Vec<String> {
    let mut findings = Vec::new();
    for package in metadata.under("crates").chain(metadata.under("adapters")) {
        for dependency in &package.dependencies {
            if let Some(advice) = objection(metadata, package, dependency) {
                findings.push(format!("{} depends on {}: {advice}", package.name, dependency.name));
            }
        }
    }
    for chain in metadata.under("crates").flat_map(|package| technologies(metadata, package)) {
        findings.push(format!("{chain}: a pure crate may not link this; move that code to an adapter"));
    }
    findings
}

fn objection(metadata: &Metadata, package: &Package, dependency: &Dependency) -> Option<String> {
    let is_in = |folder, name: &str| metadata.under(folder).any(|package| package.name == name);
    let (from, to) = (package.name.as_str(), dependency.name.as_str());
    let pure = is_in("crates", from);
    let advice = match (from, to) {
        _ if pure && is_in("adapters", to) => "declare a port in the crate, and implement it in the adapter",
        _ if dependency.kind.as_deref() == Some("dev") => return None,
        _ if to.contains("a2a") && !is_in("crates", to) && !is_in("adapters", to) => {
            "use a2a-core; an A2A SDK belongs only in tests, as an independent peer"
        }
        ("arbora-host", _) | (_, "http-client" | "mcp-wire") | ("http-api", "a2a-server" | "mcp-server") => {
            return None;
        }
        _ if is_in("adapters", to) => "only arbora-host joins adapters; share a port from crates/ instead",
        ("arbora-invoke", "arbora-kernel" | "arbora-durable") => return None,
        ("arbora-invoke", _) if is_in("crates", to) => "define a stage trait, and implement it in that crate",
        _ if pure && RANDOM_SOURCES.contains(&to) => "take the Entropy port instead",
        (_, "tokio") if pure => {
            let feature =
                dependency.features.iter().find(|feature| IMPURE_TOKIO.contains(&feature.as_str()))?;
            return Some(format!("drop its `{feature}` feature, and take a port instead"));
        }
        _ => return None,
    };
    Some(advice.into())
}

/// The shortest chain of normal dependencies to each technology that `package` links.
fn technologies(metadata: &Metadata, package: &Package) -> Vec<String> {
    let mut chains = Vec::new();
    let mut seen = HashSet::new();
    let mut queue = VecDeque::from([(package, package.name.clone())]);
    while let Some((package, chain)) = queue.pop_front() {
        if TECHNOLOGIES.contains(&package.name.as_str()) {
            chains.push(chain);
        } else {
            let unseen = metadata.linked_by(package).filter(|next| seen.insert(&next.id));
            queue.extend(unseen.map(|next| (next, format!("{chain} -> {}", next.name))));
        }
    }
    chains
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Metadata, check};
    use crate::tidy::testing::assert_finds;

    const FOLDERS: [(&str, &str); 3] = [
        ("/repo/crates", "admission arbora-invoke arbora-kernel"),
        ("/repo/adapters", "a2a-server arbora-host http-api mcp-server mcp-wire store-redb"),
        ("/registry", "a2a-rs getrandom hyper jsonschema reqwest tokio"),
    ];

    /// A workspace with the given edges, each `FROM TO`, then `dev` or features.
    fn workspace(edges: &[&str]) -> Metadata {
        let edges: Vec<Vec<&str>> = edges.iter().map(|edge| edge.split(' ').collect()).collect();
        let (mut packages, mut nodes) = (Vec::new(), Vec::new());
        for (folder, names) in FOLDERS {
            for name in names.split(' ') {
                let (declared, resolved): (Vec<Value>, Vec<Value>) = edges
                    .iter()
                    .filter(|edge| edge[0] == name)
                    .map(|edge| {
                        let kind = edge.contains(&"dev").then_some("dev");
                        let declared = json!({"name": edge[1], "kind": kind, "features": edge[2..]});
                        (declared, json!({"pkg": edge[1], "dep_kinds": [{"kind": kind}]}))
                    })
                    .unzip();
                let manifest = format!("{folder}/{name}/Cargo.toml");
                packages.push(
                    json!({"id": name, "name": name, "manifest_path": manifest, "dependencies": declared}),
                );
                nodes.push(json!({"id": name, "deps": resolved}));
            }
        }
        serde_json::from_value(json!({
            "packages": packages,
            "resolve": {"nodes": nodes},
            "workspace_root": "/repo",
            "target_directory": "/repo/target",
        }))
        .unwrap()
    }

    #[test]
    fn dependencies_follow_the_layers() {
        let cases: [(&[&str], _); _] = [
            (&["admission arbora-invoke", "arbora-invoke arbora-kernel"], None),
            (&["admission store-redb"], Some("declare a port")),
            (&["admission mcp-wire dev"], Some("declare a port")),
            (&["admission hyper"], Some("admission -> hyper")),
            (&["admission jsonschema", "jsonschema reqwest"], Some("admission -> jsonschema -> reqwest")),
            (&["admission hyper dev", "admission tokio time dev", "admission getrandom dev"], None),
            (&["admission tokio sync"], None),
            (&["admission tokio sync time"], Some("`time`")),
            (&["admission getrandom"], Some("Entropy")),
            (&["arbora-invoke admission"], Some("stage trait")),
            (&["store-redb tokio time", "store-redb getrandom", "store-redb hyper"], None),
            (&["arbora-host store-redb", "mcp-server mcp-wire", "http-api mcp-server"], None),
            (&["http-api a2a-server", "a2a-server a2a-rs dev"], None),
            (&["arbora-host a2a-rs"], Some("A2A SDK")),
            (&["a2a-server mcp-server"], Some("only arbora-host")),
            (&["http-api store-redb"], Some("only arbora-host")),
            (&["store-redb mcp-server"], Some("only arbora-host")),
        ];
        for (edges, expected) in cases {
            assert_finds(&edges.join(", "), &check(&workspace(edges)), expected);
        }
    }
}
