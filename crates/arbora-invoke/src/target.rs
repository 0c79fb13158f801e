use std::sync::OnceLock;

use arbora_kernel::{Arguments, Digest, Effect, Error, Json, policy::Resource};
use jsonschema::Validator;

use crate::{Confirm, Exposure};

const MOST_PROBLEMS: usize = 5;

/// What a call really does: an operation, or the fleet tool behind `fleet.call`.
pub struct Target {
    pub resource: Resource,
    pub effect: Effect,
    pub confirm: Confirm,
    pub exposure: Exposure,
    /// Changes with the definition, and so voids the plans and grants that were bound to it.
    pub fingerprint: Digest,
    pub schema: Json,
    validator: OnceLock<Result<Validator, String>>,
}

impl Target {
    pub fn new(
        resource: Resource,
        effect: Effect,
        confirm: Confirm,
        exposure: Exposure,
        fingerprint: Digest,
        schema: Json,
    ) -> Self {
        Self { resource, effect, confirm, exposure, fingerprint, schema, validator: OnceLock::new() }
    }

    /// Why arguments are not validated, if the schema does not compile.
    pub fn schema_fault(&self) -> Option<&str> {
        self.validator().as_ref().err().map(String::as_str)
    }

    fn validator(&self) -> &Result<Validator, String> {
        self.validator.get_or_init(|| {
            let schema = self.schema.decode().map_err(|error| error.to_string())?;
            let options = jsonschema::options().should_validate_formats(false);
            options.build(&schema).map_err(|error| error.masked().to_string())
        })
    }

    pub(crate) fn validate(&self, arguments: &Arguments) -> Result<(), Error> {
        let Ok(validator) = self.validator() else { return Ok(()) };
        if validator.is_valid(arguments.value()) {
            return Ok(());
        }
        let problems: Vec<String> = validator
            .iter_errors(arguments.value())
            .take(MOST_PROBLEMS)
            .map(|error| match error.instance_path().to_string() {
                path if path.is_empty() => error.masked().to_string(),
                path => format!("{path}: {}", error.masked()),
            })
            .collect();
        let message =
            format!("the arguments of {} do not fit its schema: {}", self.resource.id, problems.join("; "));
        Err(Error::invalid(message).with("invalid", problems))
    }
}
