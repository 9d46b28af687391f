//! `init`: a small agent to start from.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::ValueHint;
use eve_instr_loader::{EDITOR_TYPES, Loader, RECORDER_FILE};

use crate::ui::{say, text};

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
const RECORDER: &str = include_str!("../../template/recorder/eve-instr.ts");

/// Write a small agent to start from, overwriting nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eve-instr init my-agent")]
pub(crate) struct Args {
    /// Where [default: here]
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: Option<PathBuf>,
    /// Write only the file that records model calls under eve, for `import`
    #[arg(long)]
    recorder: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let folder = &args.folder.unwrap_or_default();
    let loader = Loader::new(Path::new(".").join(folder));
    if args.recorder {
        return write_recorder(&loader, folder);
    }
    // An existing agent gets no template files, since a new file would change its prompt.
    let has_agent = loader.has_agent();
    if has_agent {
        say!(Note, "There is an agent here already, and it is left as it is.");
    }
    // Our `eve.d.ts` would hide the types of an installed eve.
    let has_eve = loader.has_eve();
    let keeps_package = !has_agent && folder.join("package.json").exists();
    let files = AGENT.iter().filter(|_| !has_agent).chain(EDITOR.iter().filter(|_| !has_eve));
    for (name, content) in files {
        write_or_keep(&folder.join(name), content)?;
    }
    if keeps_package {
        let advice = r#"unless this project is on eve 1.x, add `"eve-instr": { "restoreContext": true }` to package.json, so that the agent still knows its caller after a compaction"#;
        say!(Hint, "{advice}");
    }
    let place = match folder.to_string_lossy() {
        here if here.is_empty() => String::new(),
        folder => format!(" -C {}", text::shell_word(&folder)),
    };
    say!(Hint, "try `eve-instr{place} --model echo send --caller me Hello`");
    Ok(())
}

fn write_recorder(loader: &Loader, folder: &Path) -> Result<()> {
    let mut agent = folder.join("agent");
    if loader.has_agent() {
        // A new `agent/` would hide an agent whose files are directly in the project's root.
        let found = loader.agent_folder()?;
        agent = found.strip_prefix(std::env::current_dir()?).unwrap_or(&found).into();
    }
    write_or_keep(&agent.join(RECORDER_FILE), RECORDER)?;
    let advice = "run eve with EVE_INSTR_RECORDING=FILE, and then `eve-instr import FILE`; while that \
        is set, every AI SDK telemetry integration in the process gets the prompts too";
    say!(Hint, "{advice}");
    Ok(())
}

fn write_or_keep(path: &Path, content: &str) -> Result<()> {
    let written = write_new(path, content)?;
    say!(Note, "{} {}", if written { "wrote" } else { "kept " }, path.display());
    Ok(())
}

/// Writes the file unless it exists. Returns whether the file was written.
pub(super) fn write_new(path: &Path, content: &str) -> Result<bool> {
    let failed = || format!("cannot write {}", path.display());
    path.parent().map_or(Ok(()), fs::create_dir_all).with_context(failed)?;
    match fs::File::create_new(path).and_then(|mut file| file.write_all(content.as_bytes())) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true).with_context(failed),
    }
}
