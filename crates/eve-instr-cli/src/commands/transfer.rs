//! `export` and `import`: whole sessions, as JSON Lines.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::ValueHint;
use encoding_rs_io::DecodeReaderBytesBuilder;
use eve_instr_model::SessionId;
use eve_instr_review::Recording;
use eve_instr_runtime::{Tenant, TransferReport};

use super::recording;
use crate::{
    exit::UsageError,
    project::{Project, StoreOpenMode},
    selection::{self, SessionSelection},
    ui::{self, say, text},
};

/// How much of a file is looked at to tell a recording from an export.
const START_BYTES: u64 = 1 << 20;
const OTHER_TENANTS: &str =
    "other tenants have sessions here, and each is exported with its own --tenant";

/// Write whole sessions to standard output, as JSON Lines
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eve-instr export demo > demo.jsonl\n  \
    eve-instr export --all | eve-instr --store other.db import -")]
pub(crate) struct ExportArgs {
    /// The sessions, without the memories that they use
    #[arg(value_name = "ID", required_unless_present_any = ["all", selection::GROUP])]
    sessions: Vec<SessionId>,
    /// Every session and every stored memory of the tenant
    #[arg(long, conflicts_with_all = ["sessions", selection::GROUP])]
    all: bool,
    #[command(flatten)]
    selection: SessionSelection,
}

/// Add the sessions of an export or of a recording from eve, overwriting nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  eve-instr import demo.jsonl\n  \
    eve-instr import recording.jsonl --save-sizes")]
pub(crate) struct ImportArgs {
    /// The export or the recording, or `-` to read it from standard input
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// From a recording, also save the sizes of what eve adds, for `preview` and `test`
    #[arg(long)]
    save_sizes: bool,
}

pub(crate) async fn export(project: &Project, args: ExportArgs) -> Result<()> {
    let ExportArgs { sessions, all, mut selection } = args;
    if selection.all_tenants {
        bail!(UsageError("an import would merge the tenants; export each with its own --tenant"));
    }
    selection.ids.extend(sessions);
    let stored = project.stored(StoreOpenMode::Required).await?;
    let mut chosen = None;
    if !all {
        let mut names = selection.all(&stored).await?;
        selection.warn_of_unsearched(&stored).await?;
        if names.is_empty() {
            let others = stored.has_other_tenants().await?;
            bail!(
                "no session matches{}",
                if others { format!("; {OTHER_TENANTS}") } else { "".into() }
            );
        }
        // Oldest first, so that an import lists the sessions in the same order.
        if !selection.is_by_id() {
            names.reverse();
        }
        chosen = Some(names.into_iter().map(|name| name.id).collect());
    }
    let report = if io::stdout().is_terminal() {
        let mut lines = Vec::new();
        let report = write(&stored.tenant, chosen, &mut lines).await?;
        ui::print_body(lines.trim_ascii_end())?;
        report
    } else {
        write(&stored.tenant, chosen, BufWriter::new(io::stdout().lock())).await?
    };
    if report.leaves_documents {
        say!(Warning, "stored memories belong to no session, and only --all exports them");
    }
    if !selection.is_by_id() {
        say!(Note, "Exported {}.", text::holdings(&report.sessions, report.documents));
        if stored.has_other_tenants().await? {
            say!(Hint, "{OTHER_TENANTS}");
        }
    }
    if !report.damaged.is_empty() {
        bail!(
            "left out as damaged: {}; `fork --turn` can save what precedes the damage",
            text::some_sessions(&report.damaged)
        );
    }
    Ok(())
}

/// Exports the `chosen` sessions, or with `None` all of the tenant's sessions and memories.
async fn write(
    tenant: &Tenant,
    chosen: Option<Vec<SessionId>>,
    output: impl Write,
) -> Result<TransferReport> {
    let Some(ids) = chosen else { return Ok(tenant.export_all(output).await?) };
    Ok(eve_instr_runtime::export(ids.into_iter().map(|id| tenant.session(id)), output).await?)
}

pub(crate) async fn import(
    project: &Project,
    ImportArgs { file, save_sizes }: ImportArgs,
) -> Result<()> {
    let name =
        if file == Path::new("-") { "standard input".into() } else { file.to_string_lossy() };
    let failed = || format!("cannot import {name}");
    let (input, is_recording) = open(&file).with_context(|| format!("cannot read {name}"))?;
    if is_recording {
        return recording::import(project, input, save_sizes).await.with_context(failed);
    }
    if save_sizes {
        bail!(UsageError("--save-sizes needs a recording from eve, and this is none"));
    }
    let tenant = project.stored(StoreOpenMode::Create).await?.tenant;
    let report = tenant.import(input).await.with_context(failed)?;
    say!(Note, "Imported {}.", text::holdings(&report.sessions, report.documents));
    if !report.damaged.is_empty() {
        let damaged = text::some_sessions(&report.damaged);
        say!(Warning, "damaged before the export was made, and still damaged: {damaged}");
        say!(Hint, "`fork --turn` can save what precedes the damage");
    }
    Ok(())
}

/// Returns a reader of the file's text, and whether the file is a recording. A pipe is first copied to an
/// anonymous temporary file, so that a slow writer cannot keep the store locked during the import.
fn open(path: &Path) -> Result<(impl BufRead + use<>, bool)> {
    let file = match path == Path::new("-") {
        true => spool(io::stdin().lock())?,
        false => match File::open(path)? {
            file if file.metadata()?.is_file() => file,
            pipe => spool(pipe)?,
        },
    };
    let (mut text, mut start) =
        (DecodeReaderBytesBuilder::new().strip_bom(true).build(file), Vec::new());
    if text.by_ref().take(START_BYTES).read_to_end(&mut start)? == 0 {
        bail!("it is empty; give what `eve-instr export` or the recorder wrote");
    }
    let is_recording = Recording::starts(&start);
    Ok((BufReader::new(io::Cursor::new(start).chain(text)), is_recording))
}

fn spool(mut pipe: impl io::Read) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut copy)?;
    copy.rewind().map(|()| copy)
}
