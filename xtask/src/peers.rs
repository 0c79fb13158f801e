//! The Node.js and Python programs that the end-to-end tests talk to.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::shell::{Run, command, root};

fn folder() -> PathBuf {
    root().join("tests/peers")
}

fn run(program: &str, arguments: &str) -> Result<()> {
    command(program, arguments).current_dir(folder()).run()
}

fn python(arguments: &str) -> Result<()> {
    command(folder().join(".venv/bin/python"), arguments).current_dir(folder()).run()
}

pub fn install() -> Result<()> {
    when_changed("package-lock.json", "node_modules", || run("npm", "ci --no-audit --no-fund"))?;
    when_changed("requirements.txt", ".venv", || {
        run("python3", "-m venv --clear .venv")?;
        python("-m pip install --quiet --disable-pip-version-check --requirement requirements.txt")
    })
}

pub fn lint() -> Result<()> {
    run("npm", "run check")?;
    python("-m ruff check")?;
    python("-m ruff format --check")?;
    python("-m mypy --strict")
}

/// Runs `install` unless `destination` was installed from `list` as it now is.
fn when_changed(list: &str, destination: &str, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let wanted = fs::read(folder().join(list)).with_context(|| format!("cannot read tests/peers/{list}"))?;
    let stamp = folder().join(destination).join(".installed-from");
    if !fs::read(&stamp).is_ok_and(|installed| installed == wanted) {
        install()?;
        fs::write(stamp, wanted)?;
    }
    Ok(())
}
