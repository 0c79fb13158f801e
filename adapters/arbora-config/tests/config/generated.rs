use std::{cell::RefCell, collections::BTreeSet};

use arbora_config::{VARIABLES, examples, load, reference};

use crate::support::Project;

#[test]
fn every_example_loads() {
    for (path, text) in examples() {
        let config = Project::new(&[(path, &text)]).load(path).unwrap();
        let skipped = config.warnings.iter().filter(|it| it.contains("Arbora itself")).count();
        assert_eq!((config.servers.len(), skipped), (0, usize::from(path.ends_with("json"))), "{path}");
    }
}

#[test]
fn every_commented_setting_is_valid() {
    let text = examples().remove(0).1.replace("\n# ", "\n");
    let config = Project::new(&[("a.toml", &text), ("mcp.json", ""), (".env", "")]).load("a.toml").unwrap();
    assert_eq!(config.servers.len(), 2);
    assert!(config.servers[0].transport.is_ok() && config.auth.oidc.is_some());
    assert_eq!((config.models.len(), config.agents.len(), config.push.allow_private.len()), (1, 2, 2));
}

#[test]
fn every_variable_that_is_read_is_declared_and_documented() {
    let read = RefCell::new(BTreeSet::new());
    let env = |name: &str| {
        read.borrow_mut().insert(name.to_owned());
        None
    };
    load(None, &env).unwrap();
    arbora_config::default_config(&env);
    let declared: BTreeSet<_> = VARIABLES.iter().map(|it| it.name.to_owned()).collect();
    assert_eq!(declared.len(), VARIABLES.len());
    assert!(read.borrow().contains("ARBORA_LOG") && read.borrow().is_subset(&declared));
    let (page, example) = (reference(), examples().remove(0).1);
    assert!(declared.iter().all(|name| page.contains(name) && example.contains(name)));
}
