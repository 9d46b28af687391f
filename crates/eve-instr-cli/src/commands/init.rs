//! `init`: a small agent to start from.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::ValueHint;
use eve_instr_loader::{EDITOR_TYPES, Loader};

use crate::ui::{self, Level, text};

macro_rules! template {
    ($path:literal) => {
        ($path, include_str!(concat!("../../template/", $path)))
    };
}

const AGENT: [(&str, &str); 5] = [
    template!("agent/instructions.md"),
    template!("agent/instructions/caller.ts"),
    template!("package.json"),
    template!("prompt-tests/hello.toml"),
    template!("prompt-tests/hello.snap"),
];
const EDITOR: [(&str, &str); 2] = [("eve.d.ts", EDITOR_TYPES), template!("tsconfig.json")];

/// Write a small agent to start from, overwriting nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eve-instr init my-agent")]
pub(crate) struct Args {
    /// Where [default: here]
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let folder = &args.folder.unwrap_or_default();
    // An existing agent gets no template files, since a new file would change its prompt.
    let has_agent = Loader::new(Path::new(".").join(folder)).has_agent();
    if has_agent {
        ui::say(Level::Note, "There is an agent here already, and it is left as it is.");
    }
    // Our `eve.d.ts` would hide the types of an installed eve.
    let has_eve = folder.join("node_modules/eve").exists();
    let keeps_package = !has_agent && folder.join("package.json").exists();
    let files = AGENT.iter().filter(|_| !has_agent).chain(EDITOR.iter().filter(|_| !has_eve));
    for (name, content) in files {
        let path = folder.join(name);
        let written = write_new(&path, content)
            .with_context(|| format!("cannot write {}", path.display()))?;
        ui::say(
            Level::Note,
            format!("{} {}", if written { "wrote" } else { "kept " }, path.display()),
        );
    }
    if keeps_package {
        let advice = r#"add `"eve-instr": { "restoreContext": true }` to package.json, so that the agent still knows its caller after a compaction"#;
        ui::say(Level::Hint, advice);
    }
    let place = match folder.to_string_lossy() {
        here if here.is_empty() => String::new(),
        folder => format!(" -C {}", text::shell_word(&folder)),
    };
    ui::say(Level::Hint, format!("try `eve-instr{place} --model echo send --caller me Hello`"));
    Ok(())
}

/// Writes the file unless it exists. Returns whether the file was written.
pub(super) fn write_new(path: &Path, content: &str) -> io::Result<bool> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match fs::File::create_new(path) {
        Ok(mut file) => file.write_all(content.as_bytes()).map(|()| true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}
