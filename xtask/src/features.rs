//! Each library crate builds with each feature alone, and is light with none.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// A feature, and the dependency that it alone may bring in.
type Feature = (&'static str, Option<&'static str>);

const LIBRARIES: [(&str, &[Feature]); 8] = [
    ("eve-instr-model", &[("schemars", Some("schemars"))]),
    ("eve-instr-node-apis", &[("engine", Some("rquickjs"))]),
    ("eve-instr-script", &[("engine", Some("rquickjs"))]),
    ("eve-instr-loader", &[("typescript", Some("rquickjs"))]),
    ("eve-instr-providers", &[("http", Some("hyper")), ("prices", Some("genai-prices"))]),
    (
        "eve-instr-runtime",
        &[("http", Some("hyper")), ("prices", Some("genai-prices")), ("bench", None)],
    ),
    ("eve-instr-review", &[("typescript", Some("rquickjs"))]),
    (
        "eve-instr-store",
        &[
            ("sqlite", Some("rusqlite")),
            ("postgres", Some("tokio-postgres")),
            ("conformance", None),
        ],
    ),
];
const HEAVY: [&str; 6] = ["rquickjs", "oxc", "rusqlite", "tokio-postgres", "hyper", "rustls"];

/// What a store of one's own must compile, and the most crates that each may need.
const LIGHT: [&str; 2] = ["eve-instr-model", "eve-instr-store"];
const MOST_LIGHT_CRATES: usize = 50;

pub(crate) fn check(sh: &Shell) -> Result<()> {
    for (package, features) in LIBRARIES {
        let bare = check_with(sh, package, "")?;
        let count = BTreeSet::from_iter(&bare).len();
        ensure!(
            count <= MOST_LIGHT_CRATES || !LIGHT.contains(&package),
            "{package} with no features needs {count} crates, over {MOST_LIGHT_CRATES}"
        );
        for heavy in HEAVY {
            ensure!(
                !bare.iter().any(|name| name == heavy),
                "{package} with no features needs {heavy}"
            );
        }
        for (feature, brings) in features {
            let dependencies = check_with(sh, package, feature)?;
            // Otherwise the check above could be looking for a name that nothing has.
            let is_there = |wanted: &str| dependencies.iter().any(|name| name == wanted);
            ensure!(brings.is_none_or(is_there), "{package}/{feature} does not need {brings:?}");
        }
    }
    // Only without its engine does the loader refuse modules.
    let selection = ["--locked", "--package", "eve-instr-loader", "--no-default-features"];
    Ok(cmd!(sh, "cargo test {selection...} --test loader").run()?)
}

/// Lints `package` with just `features`, and returns the names of all that it then depends on.
fn check_with(sh: &Shell, package: &str, features: &str) -> Result<Vec<String>> {
    let selection =
        ["--locked", "--package", package, "--no-default-features", "--features", features];
    cmd!(sh, "cargo clippy {selection...} -- -D warnings").run()?;
    tree(sh, &selection[1..])
}

/// The names of all that the selected package depends on, its own among them.
pub(crate) fn tree(sh: &Shell, selection: &[&str]) -> Result<Vec<String>> {
    let tree = cmd!(sh, "cargo tree --locked {selection...} --edges normal --prefix none")
        .quiet()
        .read()?;
    Ok(tree.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect())
}
