//! The figures as Markdown, for the terminal and for the page.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::nginx;
use crate::process::proc_field;

const BEGIN: &str = "<!-- figures:begin -->";
const END: &str = "<!-- figures:end -->";

pub struct Row {
    pub name: String,
    pub value: f64,
    pub unit: &'static str,
    pub target: Option<Target>,
    /// Figures that have no target.
    pub more: Vec<f64>,
}

/// What a row is compared with, and the greatest multiple of it that is allowed.
pub struct Target {
    pub name: String,
    pub value: f64,
    pub limit: Option<f64>,
}

impl Row {
    pub fn missed(&self) -> bool {
        self.target
            .as_ref()
            .is_some_and(|target| target.limit.is_some_and(|limit| self.value > limit * target.value))
    }

    fn cells(&self) -> Vec<String> {
        let mut cells = vec![self.name.clone(), format!("{:.1} {}", self.value, self.unit)];
        let verdict = if self.missed() { "**missed**" } else { "met" };
        cells.extend(self.target.as_ref().map_or_else(Default::default, |target| {
            let limit = target.limit.map(|limit| format!("≤ {limit:.1} ×, {verdict}"));
            [format!("{:.2} × {}", self.value / target.value, target.name), limit.unwrap_or_default()]
        }));
        cells.extend(self.more.iter().map(|figure| format!("{figure:.0}")));
        cells
    }
}

pub fn render(calls: &[Row], footprint: &[Row]) -> Result<String> {
    let hardware = format!(
        "Hardware: {}, {} cores, Linux {}, {}.\n",
        proc_field("cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.into()),
        std::thread::available_parallelism()?,
        fs::read_to_string("/proc/sys/kernel/osrelease")?.split(['-', '\n']).next().unwrap_or_default(),
        nginx::version()?,
    );
    let calls = table(&["workload", "CPU a call", "ratio", "target", "calls/s", "p50 µs", "p99 µs"], calls);
    Ok(hardware + &calls + &table(&["measure", "figure", "ratio", "target"], footprint))
}

fn table(headings: &[&str], rows: &[Row]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut lines = vec![headings.iter().map(ToString::to_string).collect::<Vec<_>>()];
    lines.extend(rows.iter().map(Row::cells));
    let width =
        |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or_default();
    let widths: Vec<usize> = (0..headings.len()).map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    lines.iter().fold(String::from("\n"), |text, line| {
        let cells: Vec<_> = line.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("{text}| {} |\n", cells.join(" | "))
    })
}

pub fn publish(page: &Path, figures: &str) -> Result<()> {
    let text = splice(&fs::read_to_string(page)?, figures);
    let text = text.with_context(|| format!("{} needs the lines {BEGIN} and {END}", page.display()))?;
    Ok(fs::write(page, text)?)
}

fn splice(page: &str, figures: &str) -> Option<String> {
    let (before, rest) = page.split_once(BEGIN)?;
    let (_, after) = rest.split_once(END)?;
    Some(format!("{before}{BEGIN}\n\n{figures}\n{END}{after}"))
}

#[cfg(test)]
mod tests {
    use super::{BEGIN, END, Row, Target, splice};

    #[test]
    fn a_row_misses_only_above_its_limit() {
        for (value, limit, missed) in
            [(40.0, Some(2.0), false), (40.1, Some(2.0), true), (900.0, None, false)]
        {
            let target = Some(Target { name: "floor".into(), value: 20.0, limit });
            let row = Row { name: "row".into(), value, unit: "µs", target, more: Vec::new() };
            assert_eq!(row.missed(), missed, "{value} against {limit:?}");
        }
    }

    #[test]
    fn only_the_text_between_the_markers_changes() {
        let page = format!("above\n{BEGIN}\nold\n{END}\nbelow\n");
        assert_eq!(splice(&page, "new\n"), Some(format!("above\n{BEGIN}\n\nnew\n\n{END}\nbelow\n")));
        assert_eq!(splice("no markers", "new\n"), None);
    }
}
