//! What a user gets from the packages, and from the repository's URL.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

const LIBRARIES: [&str; 6] = [
    "eve-instr-model",
    "eve-instr-store",
    "eve-instr-providers",
    "eve-instr-runtime",
    "eve-instr-loader",
    "eve-instr-review",
];
/// Users do not name these, and need them all the same.
const INNER: [&str; 5] = [
    "eve-instr-http",
    "eve-instr-node-apis",
    "eve-instr-schema",
    "eve-instr-script",
    "eve-instr-tls",
];
const CLI: &str = "eve-instr-cli";

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let checkout = sh.current_dir();
    let target = crate::target_folder(sh);
    let scratch = sh.create_temp_dir()?;
    let unpacked = scratch.path().join("packages");

    // Installing from the packages verifies them, so cargo need not build each as well.
    let names = || LIBRARIES.into_iter().chain(INNER).chain([CLI]);
    let packages = names().flat_map(|name| ["--package", name]);
    cmd!(sh, "cargo package --locked --no-verify --allow-dirty {packages...}").run()?;
    let id = cmd!(sh, "cargo pkgid --package {CLI}").read()?;
    let version = id.rsplit(['#', '@']).next().unwrap_or_default();
    let mut patches = String::from("[patch.crates-io]\n");
    for name in names() {
        let folder = sh.create_dir(unpacked.join(name))?;
        cmd!(
            sh,
            "tar -xzmf {target}/package/{name}-{version}.crate --strip-components=1 -C {folder}"
        )
        .run()?;
        if name != CLI {
            patches += &format!("{name} = {{ path = {folder:?} }}\n");
        }
    }

    let _shared_builds = sh.push_env("CARGO_TARGET_DIR", target.join("install"));
    {
        // The unpacked crates stand in for a registry that has them.
        let _outside = sh.push_dir(&unpacked);
        sh.write_file(".cargo/config.toml", patches)?;
        let dependency = format!("version = {version:?}");
        use_as_a_newcomer(sh, &checkout, &["--path", CLI], &dependency)?;
        for sqlx in ["0.8", "0.9"] {
            use_in_a_service(sh, &dependency, sqlx)?;
        }
    }
    let _outside = sh.push_dir(sh.create_dir(scratch.path().join("git"))?);
    let url = format!("file://{}", checkout.display());
    use_as_a_newcomer(sh, &checkout, &["--locked", "--git", &url, CLI], &format!("git = {url:?}"))
}

fn use_as_a_newcomer(sh: &Shell, checkout: &Path, origin: &[&str], dependency: &str) -> Result<()> {
    cmd!(sh, "cargo install --debug --root installed {origin...}").run()?;
    let binary = sh.current_dir().join("installed/bin/eve-instr");
    cmd!(sh, "{binary} init first").run()?;
    let reply = cmd!(sh, "{binary} -C first --model echo send --caller newcomer Hello").read()?;
    ensure!(reply.contains("newcomer"), "the first turn did not show its caller:\n{reply}");

    for library in LIBRARIES {
        let _inside = sh.push_dir(sh.create_dir(format!("uses-{library}"))?);
        let package =
            "[package]\nname = \"user\"\nedition = \"2024\"\n[profile.dev]\ndebug = false";
        let dependency = format!("{library} = {{ {dependency}, default-features = false }}");
        sh.write_file("Cargo.toml", format!("{package}\n[dependencies]\n{dependency}\n"))?;
        sh.write_file("src/lib.rs", format!("pub use {}::*;\n", library.replace('-', "_")))?;
        // The same versions as the checkout, so that a release elsewhere cannot fail this check.
        sh.copy_file(checkout.join("Cargo.lock"), "Cargo.lock")?;
        cmd!(sh, "cargo build").run()?;
    }
    Ok(())
}

/// A program can link one SQLite only, and features of TLS are shared by all its crates.
fn use_in_a_service(sh: &Shell, dependency: &str, sqlx: &str) -> Result<()> {
    let _inside = sh.push_dir(sh.create_dir(format!("service-with-sqlx-{sqlx}"))?);
    let ours = LIBRARIES.map(|library| format!("{library} = {{ {dependency} }}\n")).concat();
    let manifest = format!(
        r#"[package]
        name = "service"
        edition = "2024"
        [profile.dev]
        debug = false
        [dependencies]
        {ours}
        sqlx = {{ version = "{sqlx}", default-features = false, features = ["runtime-tokio", "sqlite"] }}
        reqwest = {{ version = "0.13", default-features = false }}
        tokio = {{ version = "1", features = ["macros", "rt"] }}"#
    );
    sh.write_file("Cargo.toml", manifest)?;
    sh.write_file("src/main.rs", include_str!("../service/main.rs"))?;
    Ok(cmd!(sh, "cargo run").run()?)
}
