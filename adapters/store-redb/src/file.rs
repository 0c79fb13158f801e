//! Opens the database file, and says why it cannot be opened.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use redb::{Database, backends::FileBackend};

use crate::records::{self, FORMAT, Records};

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{path} is in use by another process; stop that host, or use another data folder")]
    InUse { path: PathBuf },
    #[error("{path} is in format {found}, and this Arbora reads format {FORMAT}; use a newer Arbora")]
    NewerFormat { path: PathBuf, found: u64 },
    #[error("cannot open {path}: {reason}")]
    Failed { path: PathBuf, reason: String },
}

impl OpenError {
    pub(crate) fn failed(path: &Path, error: redb::Error) -> Self {
        match error {
            redb::Error::DatabaseAlreadyOpen => Self::InUse { path: path.into() },
            error => Self::Failed { path: path.into(), reason: error.to_string() },
        }
    }
}

pub fn open(path: &Path, cache_bytes: usize, create: bool) -> Result<Records, OpenError> {
    let failed = |error| OpenError::failed(path, error);
    let file = private_file(path, create).map_err(|error| failed(error.into()))?;
    // A page is a power of two, and with its reference count it takes a block that is a quarter larger.
    let pages_bytes = cache_bytes / 5 * 4;
    let database =
        Database::builder().set_cache_size(pages_bytes).create_with_backend(FileBackend::new(file));
    let database = database.map_err(|error| failed(error.into()))?;
    match records::format(&database).map_err(failed)? {
        Some(found) if found > FORMAT => Err(OpenError::NewerFormat { path: path.into(), found }),
        _ => Records::new(database).map_err(failed),
    }
}

fn private_file(path: &Path, create: bool) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.read(true).write(true).create(create).truncate(false).open(path)?;
    // A new file survives a power cut only once its folder is synced.
    #[cfg(unix)]
    File::open(path.with_file_name("."))?.sync_all()?;
    Ok(file)
}
