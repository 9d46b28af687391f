//! `export` and `import`: whole sessions, as JSON Lines.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, IsTerminal, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::ValueHint;
use encoding_rs_io::DecodeReaderBytesBuilder;
use eve_instr_model::{Agent, SessionId};
use eve_instr_runtime::SessionQuery;

use crate::{
    project::{Access, Project},
    ui::{self, Level, progress::Progress, text},
};

/// Write whole sessions to standard output, as JSON Lines
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eve-instr export demo > demo.jsonl\n  \
    eve-instr export --all | eve-instr --store other.db import -")]
pub(crate) struct ExportArgs {
    /// The sessions
    #[arg(value_name = "ID", required_unless_present = "all")]
    sessions: Vec<SessionId>,
    /// Every session of the tenant
    #[arg(long, conflicts_with = "sessions")]
    all: bool,
}

/// Add the sessions of an export: all or none, overwriting nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eve-instr import demo.jsonl")]
pub(crate) struct ImportArgs {
    /// The export, or `-` to read it from standard input
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    file: PathBuf,
}

pub(super) async fn export(
    project: &Project,
    ExportArgs { mut sessions, all }: ExportArgs,
) -> Result<()> {
    let runtime = project.stored().await?;
    if all {
        let found =
            project.find_sessions(&runtime, &SessionQuery::default().limit(usize::MAX)).await?;
        // Oldest first, so that they are listed in the same order where they arrive.
        sessions = found.sessions.into_iter().rev().map(|found| found.session).collect();
    }
    let mut named = std::collections::HashSet::new();
    sessions.retain(|id| named.insert(id.clone()));

    let progress = Progress::new("sessions exported");
    let (count, is_on_screen) = (progress.counter(), io::stdout().is_terminal());
    let sessions = sessions.into_iter().map(|id| project.session(&runtime, id));
    if is_on_screen {
        let mut lines = Vec::new();
        eve_instr_runtime::export(sessions, &mut lines).await?;
        return Ok(ui::print_body(lines.trim_ascii_end())?);
    }
    let output = BufWriter::new(io::stdout().lock());
    Ok(eve_instr_runtime::export(sessions.inspect(|_| count()), output).await?)
}

pub(super) async fn import(project: &Project, ImportArgs { file }: ImportArgs) -> Result<()> {
    let name =
        if file == Path::new("-") { "standard input".into() } else { file.to_string_lossy() };
    let input = open(&file).with_context(|| format!("cannot read {name}"))?;
    let input = DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
    let runtime = project.builder(Agent::builder().build()?, Access::Create).await?.build();
    let imported = match project.tenant() {
        Some(tenant) => runtime.tenant(tenant.clone()).import(BufReader::new(input)).await,
        None => runtime.import(BufReader::new(input)).await,
    };
    let ids = imported.with_context(|| format!("cannot import {name}"))?;
    ui::say(Level::Note, format!("Imported {}.", text::some_sessions(&ids)));
    Ok(())
}

/// A pipe is first copied to a file that has no name, since the store is held while it is read.
fn open(path: &Path) -> Result<File> {
    let mut copy = match path == Path::new("-") {
        true => spool(io::stdin().lock())?,
        false => match File::open(path)? {
            file if file.metadata()?.is_file() => file,
            pipe => spool(pipe)?,
        },
    };
    if copy.metadata()?.len() == 0 {
        bail!("it is empty; give what `eve-instr export` wrote");
    }
    copy.rewind()?;
    Ok(copy)
}

fn spool(mut pipe: impl io::Read) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut copy)?;
    copy.flush().map(|()| copy)
}
