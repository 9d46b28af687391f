//! What each crate never sees, as the architecture page says, checked against its dependencies.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use xshell::Shell;

/// Something that a crate may be kept from, with the packages that would bring it.
type Subject = (&'static str, &'static [&'static str]);

const SESSIONS: Subject = ("sessions", &["eve-instr-runtime", "eve-instr-store"]);
const RULES: Subject = ("the rules of a session", &["eve-instr-runtime"]);
const FOLDERS: Subject = ("an agent's files", &["eve-instr-loader"]);
const JAVASCRIPT: Subject = ("JavaScript", &["rquickjs", "oxc", "eve-instr-node-apis"]);
const SQL: Subject = ("SQL", &["rusqlite", "tokio-postgres"]);
const SOCKETS: Subject = ("sockets", &["mio", "hyper", "eve-instr-http"]);
const CLOCK: Subject = ("a clock", &["jiff"]);
const EVE: Subject = ("eve", &["eve-instr-model", "eve-instr-script"]);
const WIRE_FORMATS: Subject = ("wire formats", &["sse-core", "eve-instr-http"]);
const JSON: Subject = ("what an entry means", &["serde_json"]);

/// A crate, what it never depends on at all, and what it reaches only through another of ours.
const BOUNDARIES: [(&str, &[Subject], &[Subject]); 12] = [
    ("eve-instr-model", &[SESSIONS, FOLDERS, JAVASCRIPT, SQL, SOCKETS, CLOCK], &[]),
    ("eve-instr-loader", &[SESSIONS, SQL], &[JAVASCRIPT]),
    ("eve-instr-script", &[SESSIONS, FOLDERS], &[]),
    ("eve-instr-node-apis", &[EVE], &[]),
    ("eve-instr-http", &[EVE], &[]),
    ("eve-instr-tls", &[EVE, SOCKETS], &[]),
    ("eve-instr-schema", &[SESSIONS, FOLDERS, JAVASCRIPT, SOCKETS], &[]),
    ("eve-instr-providers", &[SESSIONS, FOLDERS, JAVASCRIPT], &[]),
    ("eve-instr-store", &[RULES, FOLDERS, WIRE_FORMATS], &[JSON]),
    ("eve-instr-runtime", &[FOLDERS, JAVASCRIPT, SQL], &[WIRE_FORMATS, SOCKETS]),
    ("eve-instr-review", &[SQL], &[JAVASCRIPT, WIRE_FORMATS, SOCKETS]),
    ("eve-instr-cli", &[], &[JAVASCRIPT, SQL, WIRE_FORMATS]),
];

/// The parts of the runtime that are pure, and the modules that none of their code may name.
const PURE: [&str; 2] = ["rules", "builtins"];
const IMPURE: [&str; 3] = ["providers", "eve_instr_store", "tokio"];

pub(crate) fn check(sh: &Shell) -> Result<()> {
    for folder in PURE {
        check_purity(sh, &Path::new("crates/eve-instr-runtime/src").join(folder))?;
    }
    let everything = dependencies(sh, "eve-instr-cli", &[])?;
    for (package, never, only_indirectly) in BOUNDARIES {
        for (subjects, depth) in [(never, &[][..]), (only_indirectly, &["--depth", "1"])] {
            let found = dependencies(sh, package, depth)?;
            for (subject, names) in subjects {
                for name in names.iter().map(ToString::to_string) {
                    // Otherwise this could be looking for a name that nothing has.
                    ensure!(
                        everything.contains(&name),
                        "no crate needs {name}, so update the boundaries"
                    );
                    ensure!(
                        !found.contains(&name),
                        "{package} never sees {subject}, yet needs {name}"
                    );
                }
            }
        }
    }
    Ok(())
}

fn check_purity(sh: &Shell, path: &Path) -> Result<()> {
    if sh.current_dir().join(path).is_dir() {
        return sh.read_dir(path)?.iter().try_for_each(|inner| check_purity(sh, inner));
    }
    for (line, number) in sh.read_file(path)?.lines().zip(1..) {
        let code = line.split("//").next().unwrap_or_default();
        let mut names = code.split(|c: char| !c.is_alphanumeric() && c != '_');
        if let Some(name) = names.find(|name| IMPURE.iter().any(|impure| name.ends_with(impure))) {
            bail!("{}:{number}: the rules must not import {name}", path.display());
        }
    }
    Ok(())
}

fn dependencies(sh: &Shell, package: &str, options: &[&str]) -> Result<Vec<String>> {
    crate::features::tree(sh, &[&["--package", package, "--all-features"], options].concat())
}
