use std::{fmt, path::Path};

/// What is wrong, where, and how to fix it. It never holds a configured value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    /// The file, or the variable that overrides it.
    pub origin: String,
    pub line: Option<usize>,
    /// Dotted, and empty for the file as a whole.
    pub key: String,
    pub message: String,
}

impl ConfigError {
    pub(crate) fn of_file(path: &Path, message: impl Into<String>) -> Self {
        Self { origin: path.display().to_string(), line: None, key: String::new(), message: message.into() }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if !self.key.is_empty() {
            write!(f, ": {}", self.key)?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for ConfigError {}
