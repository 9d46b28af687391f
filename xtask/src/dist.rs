//! The npm packages: the main one, and the one with this platform's binary.

use std::{
    env::consts,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

pub(crate) const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const SOURCE: &str = "npm/eve-instr";

/// Each platform as Rust names it, and as Node does. The release workflow has a runner for each.
const PLATFORMS: [([&str; 2], [&str; 2]); 5] = [
    (["linux", "x86_64"], ["linux", "x64"]),
    (["linux", "aarch64"], ["linux", "arm64"]),
    (["macos", "x86_64"], ["darwin", "x64"]),
    (["macos", "aarch64"], ["darwin", "arm64"]),
    (["windows", "x86_64"], ["win32", "x64"]),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Pack this binary, which was built for this platform, in place of a new release build
    #[arg(long, value_name = "FILE", value_parser = |path: &str| std::path::absolute(path))]
    binary: Option<PathBuf>,
}

/// The `.tgz` files.
pub(crate) struct Packages {
    pub(crate) main: PathBuf,
    pub(crate) platform: PathBuf,
}

pub(crate) fn run(sh: &Shell, options: &Options) -> Result<Packages> {
    let here = PLATFORMS.iter().find(|(rust, _)| *rust == [consts::OS, consts::ARCH]);
    let (_, [os, cpu]) = here.context("this platform has no npm package; add it to PLATFORMS")?;
    let file = format!("eve-instr{}", consts::EXE_SUFFIX);
    let binary = match &options.binary {
        Some(binary) => binary.clone(),
        None => {
            cmd!(sh, "cargo build --locked --release --package eve-instr-cli").run()?;
            crate::target_folder(sh).join("release").join(&file)
        }
    };
    let version = cmd!(sh, "{binary} --version").read()?;
    let version = version.strip_prefix("eve-instr ").context("the binary is not eve-instr")?;

    let (staging, out) = (sh.create_temp_dir()?, crate::target_folder(sh).join("dist"));
    sh.remove_path(&out)?;
    sh.create_dir(&out)?;

    let main = staging.path().join("main");
    for path in cmd!(sh, "git -C {SOURCE} ls-files").read()?.lines() {
        sh.create_dir(main.join(path).parent().context("a file has a folder")?)?;
        sh.copy_file(Path::new(SOURCE).join(path), main.join(path))?;
    }
    let mut manifest: Value = serde_json::from_str(&sh.read_file(main.join("package.json"))?)?;
    manifest["version"] = json!(version);
    manifest["optionalDependencies"] =
        PLATFORMS.iter().map(|(_, [os, cpu])| (package_name(os, cpu), version)).collect();

    let platform = sh.create_dir(staging.path().join("platform"))?;
    sh.copy_file(&binary, platform.join(&file))?;
    let mut platform_manifest = json!({
        "name": package_name(os, cpu),
        "version": version,
        "description": format!("The binary of eve-instr for {os} on {cpu}"),
        "license": manifest["license"],
        "os": [os],
        "cpu": [cpu],
        // Yarn would otherwise keep the binary in an archive, where it cannot be run.
        "preferUnplugged": true,
    });
    if *os == "linux" {
        platform_manifest["libc"] =
            json!([if cfg!(target_env = "musl") { "musl" } else { "glibc" }]);
    }

    let pack = |folder: &Path, manifest: &Value| -> Result<PathBuf> {
        sh.write_file(folder.join("package.json"), format!("{manifest:#}\n"))?;
        sh.copy_file("LICENSE", folder)?;
        let name = cmd!(sh, "{NPM} pack --silent --pack-destination {out} {folder}").read()?;
        println!("Wrote {}", out.join(&name).display());
        Ok(out.join(name))
    };
    Ok(Packages { main: pack(&main, &manifest)?, platform: pack(&platform, &platform_manifest)? })
}

fn package_name(os: &str, cpu: &str) -> String {
    format!("eve-instr-{os}-{cpu}")
}
