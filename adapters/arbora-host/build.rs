//! Lays out an optimised `arbora` on Linux so that less of it is resident. `docs/performance.md` gives the reasons.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

const ORDER: &str = "function-order.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={ORDER}");
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("OPT_LEVEL") == "0" {
        return Ok(());
    }
    let folder = PathBuf::from(variable("OUT_DIR"));
    let script = folder.join("order.ld");
    fs::write(&script, linker_script(&fs::read_to_string(ORDER)?))?;
    fs::write(folder.join("probe.rs"), "fn main() {}")?;

    let (ordered, packed) = (format!("-T{}", script.display()), "-Wl,-z,pack-relative-relocs");
    let probe = folder.join("probe");
    // LLD matches the patterns in seconds. GNU ld takes many minutes, and other linkers read no such script.
    if links(&folder, &ordered) && String::from_utf8_lossy(&fs::read(&probe)?).contains("Linker: LLD") {
        println!("cargo::rustc-link-arg-bins={ordered}");
    }
    // Only running a program shows whether this machine's loader reads packed relocations.
    if variable("HOST") == variable("TARGET") && links(&folder, packed) && succeeds(&mut Command::new(probe))
    {
        println!("cargo::rustc-link-arg-bins={packed}");
    }
    Ok(())
}

/// Puts each paragraph's functions together, ahead of all other code.
fn linker_script(order: &str) -> String {
    let groups = order.split("\n\n").filter_map(|paragraph| {
        let patterns = paragraph.lines().filter(|line| !line.starts_with('#'));
        let sections: String = patterns.map(|name| format!(".text.{name} .text.unlikely.{name}\n")).collect();
        (!sections.is_empty()).then(|| format!("*({sections})\n"))
    });
    format!("SECTIONS {{ .text.early : {{ {} }} }} INSERT BEFORE .text;\n", groups.collect::<String>())
}

/// Whether an empty program links with `argument`, under the linker and flags of this build.
fn links(folder: &Path, argument: &str) -> bool {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(folder.join("probe.rs")).arg("--out-dir").arg(folder).args(["--target", &variable("TARGET")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    succeeds(rustc.arg(format!("-Clink-arg={argument}")))
}

/// A linker only warns of an option that it does not know.
fn succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success() && output.stderr.is_empty())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
