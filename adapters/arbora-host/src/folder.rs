//! The data folder. Whoever can read it is the owner.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, Write},
    os::fd::AsRawFd,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use arbora_durable::HostKey;
use arbora_kernel::Entropy;
use tempfile::NamedTempFile;

use crate::{
    fault::{Fault, Result},
    system::System,
};

const STICKY: u32 = 0o1000;
const LOG_BYTES: u64 = 10 << 20;

pub struct Folder {
    pub path: PathBuf,
    handle: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            let handle = File::open(path)?;
            match handle.metadata()?.permissions().mode() {
                mode if mode & STICKY != 0 => {
                    return Err(io::Error::other("all users share this folder; name one inside it"));
                }
                mode if mode & 0o077 != 0 => handle.set_permissions(Permissions::from_mode(0o700))?,
                _ => {}
            }
            Ok(Self { path: path.canonicalize()?, handle })
        };
        open().map_err(Fault::at(path))
    }

    /// A socket's path can have about a hundred bytes, so on Linux it goes through the open folder.
    pub fn socket(&self) -> PathBuf {
        match cfg!(target_os = "linux") {
            true => format!("/proc/self/fd/{}/host.sock", self.handle.as_raw_fd()).into(),
            false => self.path.join("host.sock"),
        }
    }

    fn file(&self, name: &str) -> Result<File> {
        let path = self.path.join(name);
        File::options().create(true).append(true).mode(0o600).open(&path).map_err(Fault::at(&path))
    }

    /// Held by whoever is starting a host, so that only one does.
    pub async fn lock_start(&self) -> Result<File> {
        let file = self.file("start.lock")?;
        Ok(tokio::task::spawn_blocking(|| file.lock().map(|()| file)).await.map_err(io::Error::other)??)
    }

    /// Held by the host for as long as it lives. Gives none if one does.
    pub fn try_lock_host(&self) -> Result<Option<File>> {
        let file = self.file("host.lock")?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Fault::at(&self.path)(error)),
        }
    }

    /// Where a host with no terminal logs. One older file is kept.
    pub fn log(&self) -> Result<File> {
        let path = self.path.join("host.log");
        if path.metadata().is_ok_and(|log| log.len() > LOG_BYTES) {
            fs::rename(&path, self.path.join("host.log.1")).map_err(Fault::at(&path))?;
        }
        self.file("host.log")
    }

    /// Replaces a file in one step.
    pub fn publish(&self, name: &str, contents: &[u8]) -> Result {
        let path = self.path.join(name);
        draft(&path, contents).and_then(|draft| Ok(draft.persist(&path).map(drop)?)).map_err(Fault::at(&path))
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path.join(name)).ok();
    }
}

fn draft(path: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
    let mut draft = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(contents)?;
    Ok(draft)
}

/// Reads the signing key, 64 hexadecimal digits, and makes it first if there is none.
pub fn host_key(path: &Path) -> Result<HostKey> {
    if !path.exists() {
        // Another process may make it first.
        let made = make_seed(path).or_else(|error| if path.exists() { Ok(()) } else { Err(error) });
        made.map_err(Fault::at(path))?;
    }
    read_key(path)
}

/// Writes a new private key, for this user alone. It never replaces a file.
pub fn make_seed(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let draft = draft(&path, format!("{}\n", System.hex(32)).as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(&path)?;
    File::open(path.parent().unwrap_or(&path))?.sync_all()
}

pub fn read_key(path: &Path) -> Result<HostKey> {
    read_seed(path).map(HostKey::from_seed)
}

pub fn read_seed(path: &Path) -> Result<[u8; 32]> {
    let text = fs::read_to_string(path).map_err(Fault::at(path))?;
    let seed = hex::FromHex::from_hex(text.trim_start_matches('\u{feff}').trim());
    seed.map_err(|_| {
        Fault::at(path)("a signing key is 64 hexadecimal digits, as `arbora keys new` writes them")
    })
}
