//! The part of `cargo metadata` that the tasks read.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use crate::shell::{Run, cargo};

#[derive(Deserialize)]
pub struct Metadata {
    pub packages: Vec<Package>,
    pub resolve: Resolve,
    pub workspace_root: PathBuf,
    pub target_directory: PathBuf,
}

#[derive(Deserialize)]
pub struct Package {
    pub id: String,
    pub name: String,
    pub manifest_path: PathBuf,
    pub dependencies: Vec<Dependency>,
}

/// A dependency as its manifest declares it.
#[derive(Deserialize)]
pub struct Dependency {
    pub name: String,
    /// `dev` or `build`, and absent for a normal dependency.
    pub kind: Option<String>,
    pub features: Vec<String>,
}

#[derive(Deserialize)]
pub struct Resolve {
    pub nodes: Vec<Node>,
}

#[derive(Deserialize)]
pub struct Node {
    pub id: String,
    pub deps: Vec<Edge>,
}

#[derive(Deserialize)]
pub struct Edge {
    pub pkg: String,
    pub dep_kinds: Vec<EdgeKind>,
}

#[derive(Deserialize)]
pub struct EdgeKind {
    pub kind: Option<String>,
}

impl Metadata {
    pub fn load() -> Result<Self> {
        let json = cargo("metadata --quiet --format-version 1 --all-features").read()?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// The packages below a top-level folder of the workspace.
    pub fn under(&self, folder: &str) -> impl Iterator<Item = &Package> {
        let folder = self.workspace_root.join(folder);
        self.packages.iter().filter(move |package| package.manifest_path.starts_with(&folder))
    }

    /// What `package` links directly.
    pub fn linked_by(&self, package: &Package) -> impl Iterator<Item = &Package> {
        let node = self.resolve.nodes.iter().find(|node| node.id == package.id);
        node.into_iter()
            .flat_map(|node| &node.deps)
            .filter(|edge| edge.dep_kinds.iter().any(|edge| edge.kind.is_none()))
            .filter_map(|edge| self.packages.iter().find(|package| package.id == edge.pkg))
    }
}
