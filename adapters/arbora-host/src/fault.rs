use std::{fmt::Display, path::Path};

use arbora_kernel::{Code, Error};

/// Why a command did not succeed.
#[derive(Debug)]
pub struct Fault {
    /// Empty if the command has already said why.
    pub message: String,
    pub exit: u8,
}

pub type Result<T = (), E = Fault> = std::result::Result<T, E>;

impl Fault {
    /// A refusal or a finding.
    pub fn refused(message: impl Display) -> Self {
        Self { message: message.to_string(), exit: 1 }
    }

    /// Bad usage, configuration or input.
    pub fn usage(message: impl Display) -> Self {
        Self { message: message.to_string(), exit: 2 }
    }

    /// Ctrl-C, with the code that a shell gives it.
    pub fn interrupted(message: impl Display) -> Self {
        Self { message: message.to_string(), exit: 130 }
    }

    pub fn at<E: Display>(path: &Path) -> impl FnOnce(E) -> Self {
        move |error| Self::usage(format!("{}: {error}", path.display()))
    }

    pub fn silent(self) -> Self {
        Self { message: String::new(), ..self }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error.code {
            Code::InvalidArgument | Code::PayloadTooLarge => Self::usage(error),
            _ => Self::refused(error),
        }
    }
}

impl From<arbora_config::ConfigError> for Fault {
    fn from(error: arbora_config::ConfigError) -> Self {
        Self::usage(error)
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        // Whoever reads the output has stopped, as `head` does.
        if error.kind() == std::io::ErrorKind::BrokenPipe { Self::refused("") } else { Self::refused(error) }
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::refused(format!("the host's answer cannot be read: {error}"))
    }
}
