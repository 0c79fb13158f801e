use std::sync::Weak;

use arbora_config::Config;
use arbora_invoke::{Confirm, Failure, Operation, Permit, Principals, Spec, Verb, async_trait};
use arbora_kernel::Error;
use fleet_runtime::Changes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::{host::Host, settings::Settings, variables::Values};

pub struct Reload {
    host: Weak<Host>,
    started_with: Config,
    /// What earlier reloads brought. Its lock keeps reloads in order.
    given: Mutex<Values>,
}

impl Reload {
    pub fn new(host: Weak<Host>, started_with: Config) -> Self {
        Self { host, started_with, given: Mutex::default() }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Params {
    /// The owner's values of the variables that the configuration reads. A host that was started on demand takes them.
    #[serde(default)]
    variables: Values,
}

#[derive(Serialize, JsonSchema)]
pub struct Reloaded {
    #[serde(flatten)]
    servers: Changes,
    warnings: Vec<String>,
    /// Settings that changed, and that take effect only when the host starts.
    needs_restart: Vec<&'static str>,
}

#[async_trait]
impl Operation for Reload {
    type Params = Params;
    type Output = Reloaded;
    const SPEC: Spec = Spec::write(
        "ops.reload",
        Verb::Manage,
        "Read the configuration again, and restart only what changed.",
    )
    .scope("ops:admin")
    .administrative(Principals::LocalTenant)
    .confirm(Confirm::Plan);

    async fn run(&self, permit: Permit, params: Params) -> Result<Reloaded, Failure> {
        let (old, mut given, host) = (&self.started_with, self.given.lock().await, self.host.upgrade());
        let host = host.ok_or_else(|| Error::unavailable("the host is stopping"))?;
        let mut values = given.clone();
        if host.is_on_demand() && permit.caller().is_owner() {
            values.extend(params.variables);
        }
        let settings = Settings::load(old.path.as_deref(), &values).map_err(|fault| {
            Error::invalid(format!("{}\nThe running configuration is unchanged.", fault.message))
        })?;
        *given = values;
        let new = &settings.config;
        let fixed = [
            ("auth.signing_key_file", old.auth.signing_key_file != new.auth.signing_key_file),
            ("http.host", old.http.host != new.http.host),
            ("http.port", old.http.port != new.http.port),
            ("http.tls_cert_file", old.http.tls_cert_file != new.http.tls_cert_file),
            ("http.tls_key_file", old.http.tls_key_file != new.http.tls_key_file),
            ("limits.result_bytes", old.limits.result_bytes != new.limits.result_bytes),
            ("log.level", old.log != new.log),
            ("store", old.store != new.store),
        ];
        let needs_restart = fixed.into_iter().filter_map(|(name, changed)| changed.then_some(name)).collect();
        let warnings = new.warnings.clone();
        let servers = host.apply(settings).await;
        host.fleet.list_unknown();
        Ok(Reloaded { servers, warnings, needs_restart })
    }
}
