//! What each crate never sees, as the architecture page says, checked against its dependencies.

use anyhow::{Result, ensure};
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
const BOUNDARIES: [(&str, &[Subject], &[Subject]); 10] = [
    ("eve-instr-model", &[SESSIONS, FOLDERS, JAVASCRIPT, SQL, SOCKETS, CLOCK], &[]),
    ("eve-instr-loader", &[SESSIONS, SQL], &[JAVASCRIPT]),
    ("eve-instr-script", &[SESSIONS, FOLDERS], &[]),
    ("eve-instr-node-apis", &[EVE], &[]),
    ("eve-instr-http", &[EVE], &[]),
    ("eve-instr-providers", &[SESSIONS, FOLDERS, JAVASCRIPT], &[]),
    ("eve-instr-store", &[RULES, FOLDERS, WIRE_FORMATS], &[JSON]),
    ("eve-instr-runtime", &[FOLDERS, JAVASCRIPT, SQL], &[WIRE_FORMATS, SOCKETS]),
    ("eve-instr-review", &[SQL], &[JAVASCRIPT, WIRE_FORMATS, SOCKETS]),
    ("eve-instr-cli", &[], &[JAVASCRIPT, SQL, WIRE_FORMATS]),
];

pub(crate) fn check(sh: &Shell) -> Result<()> {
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

fn dependencies(sh: &Shell, package: &str, options: &[&str]) -> Result<Vec<String>> {
    crate::features::tree(sh, &[&["--package", package, "--all-features"], options].concat())
}
