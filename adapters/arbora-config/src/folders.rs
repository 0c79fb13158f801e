//! Where the configuration and the data are when nobody says.

use std::{
    fs,
    path::{Path, PathBuf},
};

use arbora_kernel::Digest;
use etcetera::BaseStrategy;

use crate::{ConfigError, Result, document::unreadable};

/// `ARBORA_CONFIG`, else `arbora.toml` or `mcp_config.json` in the user's config folder, if one is there.
pub fn default_config(env: &dyn Fn(&str) -> Option<String>) -> Option<PathBuf> {
    let path = |name| env(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    path("ARBORA_CONFIG").or_else(|| {
        let folder = path("XDG_CONFIG_HOME").filter(|folder| folder.is_absolute());
        let folder =
            folder.or_else(|| Some(etcetera::choose_base_strategy().ok()?.config_dir()))?.join("arbora");
        ["arbora.toml", "mcp_config.json"]
            .map(|name| folder.join(name))
            .into_iter()
            .find(|file| file.exists())
    })
}

/// A folder under the user's data folder that belongs to this config file alone. It is not created.
pub fn default_data_dir(config: Option<&Path>) -> Result<PathBuf> {
    let user = etcetera::choose_base_strategy().map_err(|_| {
        ConfigError::of_file("the variable HOME".as_ref(), "is not set; set it, or pass --data-dir")
    })?;
    let name = match config {
        Some(path) => {
            Digest::of(real_path(path)?.as_os_str().as_encoded_bytes()).to_string()[..16].to_owned()
        }
        None => "default".into(),
    };
    Ok(user.data_dir().join("arbora").join(name))
}

/// The path with every link followed, as it will be once the file exists.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).map_err(|error| unreadable(path, &error))?;
    let (known, real) = (path.ancestors().find_map(|known| Some((known, fs::canonicalize(known).ok()?))))
        .ok_or_else(|| ConfigError::of_file(&path, "is not on a readable drive"))?;
    Ok(real.iter().chain(path.iter().skip(known.iter().count())).collect())
}
