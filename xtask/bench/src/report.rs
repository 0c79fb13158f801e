//! The figures as Markdown, for the terminal and for the page.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::lab::{median, percentile};
use crate::load::{Cost, median_cpu};
use crate::nginx;
use crate::process::proc_field;

const BEGIN: &str = "<!-- figures:begin -->";
const END: &str = "<!-- figures:end -->";

#[derive(Default)]
pub struct Report {
    pub calls: Vec<Row>,
    pub measures: Vec<Row>,
}

pub struct Row {
    name: String,
    value: f64,
    unit: &'static str,
    target: Option<Target>,
    /// Figures that have no target.
    more: Vec<f64>,
}

/// What a row is compared with, and the greatest multiple of it that is allowed.
pub struct Target {
    pub name: String,
    pub value: f64,
    pub limit: Option<f64>,
}

impl Target {
    /// A figure that has no row of its own.
    pub fn figure(name: &str, value: f64, unit: &str, limit: f64) -> Self {
        Self { name: format!("{name}, {value:.1} {unit}"), value, limit: Some(limit) }
    }

    /// For a count that must be zero.
    pub fn none() -> Self {
        Self { name: String::new(), value: 0.0, limit: Some(1.0) }
    }
}

impl Row {
    pub fn new(name: impl Into<String>, value: f64, unit: &'static str, target: Target) -> Self {
        Self { name: name.into(), value, unit, target: Some(target), more: Vec::new() }
    }

    pub fn of_calls(name: &str, rounds: &[Cost], latency_micros: &[f64], target: Option<Target>) -> Self {
        let [p50, p99] = [50, 99].map(|percent| percentile(latency_micros.iter().copied(), percent));
        let more = vec![median(rounds.iter().map(|cost| cost.calls_per_second)), p50, p99];
        Self { name: name.into(), value: median_cpu(rounds), unit: "µs", target, more }
    }

    pub fn missed(&self) -> bool {
        self.target
            .as_ref()
            .is_some_and(|target| target.limit.is_some_and(|limit| self.value > limit * target.value))
    }

    fn cells(&self) -> Vec<String> {
        let mut cells = vec![self.name.clone(), format!("{:.1} {}", self.value, self.unit)];
        let verdict = if self.missed() { "**missed**" } else { "met" };
        if self.target.as_ref().is_some_and(|target| target.value == 0.0) {
            let count = format!("{} {}", self.value, self.unit);
            return vec![self.name.clone(), count, String::new(), format!("none, {verdict}")];
        }
        cells.extend(self.target.as_ref().map_or_else(Default::default, |target| {
            let limit = target.limit.map(|limit| format!("≤ {limit:.1} ×, {verdict}"));
            [format!("{:.2} × {}", self.value / target.value, target.name), limit.unwrap_or_default()]
        }));
        cells.extend(self.more.iter().map(|figure| format!("{figure:.0}")));
        cells
    }
}

impl Report {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.calls.iter().chain(&self.measures)
    }

    pub fn render(&self) -> Result<String> {
        let hardware = format!("Hardware: {}, {}.\n", machine()?, nginx::version()?);
        let calls = ["workload", "CPU a call", "ratio", "target", "calls/s", "p50 µs", "p99 µs"];
        let measures = ["measure", "figure", "ratio", "target"];
        Ok(hardware + &table(&calls, &self.calls) + &table(&measures, &self.measures))
    }
}

pub fn machine() -> Result<String> {
    Ok(format!(
        "{}, {} cores, Linux {}",
        proc_field("cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.into()),
        std::thread::available_parallelism()?,
        fs::read_to_string("/proc/sys/kernel/osrelease")?.split(['-', '\n']).next().unwrap_or_default(),
    ))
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
        assert_eq!(
            [0.0, 1.0].map(|count| Row::new("row", count, "runs", Target::none()).missed()),
            [false, true]
        );
    }

    #[test]
    fn only_the_text_between_the_markers_changes() {
        let page = format!("above\n{BEGIN}\nold\n{END}\nbelow\n");
        assert_eq!(splice(&page, "new\n"), Some(format!("above\n{BEGIN}\n\nnew\n\n{END}\nbelow\n")));
        assert_eq!(splice("no markers", "new\n"), None);
    }
}
