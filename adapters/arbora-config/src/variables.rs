//! Every variable that Arbora reads, and those that it hands to a server.

use std::{ffi::OsString, sync::LazyLock};

use crate::{declare, fleet};

/// A variable that Arbora, or a library on its behalf, reads. None is required.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// A final `*` stands for any ending.
    pub name: &'static str,
    pub about: String,
    /// Its value must never be shown.
    pub secret: bool,
}

const BESIDE_SETTINGS: [(&str, bool, &str); 20] = [
    ("ARBORA_CONFIG", false, "The configuration file, as `--config`."),
    ("ARBORA_DATA_DIR", false, "The data folder, as `--data-dir`."),
    ("ARBORA_URL", false, "A remote host for commands to talk to, as `--url`."),
    ("ARBORA_TOKEN", true, "The bearer token for that host."),
    ("ARBORA_INPUT_*", true, "The value of a VS Code `${input:id}`."),
    ("HOME", false, "What `~` means, and where the user's folders are."),
    ("PATH", false, "Where a server's `command` is looked up."),
    ("XDG_CONFIG_HOME", false, "The user's config folder, by default `~/.config`."),
    ("XDG_DATA_HOME", false, "The user's data folder, by default `~/.local/share`."),
    ("XDG_RUNTIME_DIR", false, "The user's folder for sockets."),
    ("HTTP_PROXY", true, "The proxy for http addresses."),
    ("http_proxy", true, "As `HTTP_PROXY`."),
    ("HTTPS_PROXY", true, "The proxy for https addresses."),
    ("https_proxy", true, "As `HTTPS_PROXY`."),
    ("ALL_PROXY", true, "The proxy for both."),
    ("all_proxy", true, "As `ALL_PROXY`."),
    ("NO_PROXY", false, "Hosts to reach without a proxy."),
    ("no_proxy", false, "As `NO_PROXY`."),
    ("SSL_CERT_FILE", false, "A file of the certificate authorities to trust."),
    ("SSL_CERT_DIR", false, "A folder of the certificate authorities to trust."),
];

pub static VARIABLES: LazyLock<Vec<Variable>> = LazyLock::new(|| {
    let mut all = Vec::new();
    for (table, _, keys) in declare::tables("", &fleet::root_keys()) {
        all.extend(keys.iter().filter_map(|key| {
            Some(Variable {
                name: key.variable?,
                about: format!("Overrides `{table}.{}`.", key.name),
                secret: false,
            })
        }));
    }
    all.extend(BESIDE_SETTINGS.map(|(name, secret, about)| Variable { name, about: about.into(), secret }));
    all
});

/// What a server inherits, by purpose.
pub const INHERITED: [(&str, &str); 9] = [
    ("Programs and the user", "PATH HOME USER LOGNAME SHELL TERM"),
    ("Temporary files", "TMPDIR TMP TEMP"),
    (
        "Time and locale",
        "TZ LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME",
    ),
    (
        "Folders",
        "XDG_CONFIG_HOME XDG_CONFIG_DIRS XDG_DATA_HOME XDG_DATA_DIRS XDG_CACHE_HOME XDG_STATE_HOME XDG_RUNTIME_DIR",
    ),
    ("Proxies", "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy"),
    (
        "Certificate authorities",
        "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE",
    ),
    ("SSH agent", "SSH_AUTH_SOCK"),
    ("Display", "DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_SESSION_TYPE DBUS_SESSION_BUS_ADDRESS"),
    ("Docker", "DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY"),
];

/// The few of the host's variables that ordinary servers need.
pub fn inherited_environment(vars: impl Iterator<Item = (OsString, OsString)>) -> Vec<(OsString, OsString)> {
    let is_listed = |name: &str| INHERITED.iter().any(|(_, names)| names.split(' ').any(|it| it == name));
    vars.filter(|(name, _)| name.to_str().is_some_and(is_listed)).collect()
}
