//! Writes an HTML report to the file that `--html` names.

use std::{
    fs,
    io::{Read, Write},
    path::Path,
};

use anyhow::{Context, Result, bail};

use crate::ui::{self, say};

/// Writes `page` to `file`, or to standard output for `-`. For a file, prints that it contains `holds`. A
/// non-empty file is overwritten only if it is a page that eve-instr wrote.
pub(crate) fn write(page: &str, file: &Path, holds: &str) -> Result<()> {
    if file == "-" {
        return Ok(ui::print_data(page)?);
    }
    let written = open(file, true)?.write_all(page.as_bytes());
    written.with_context(|| format!("cannot write {}", file.display()))?;
    say!(Note, "wrote {}, which holds {holds}", file.display());
    Ok(())
}

/// Checks that [`write()`] can write to `file`, before work that is costly to repeat.
pub(crate) fn check(file: &Path) -> Result<()> {
    if file == "-" {
        return Ok(());
    }
    let is_new = !file.exists();
    open(file, false)?;
    if is_new {
        // If `file` is a link, the new file is its target.
        fs::remove_file(fs::canonicalize(file)?)?;
    }
    Ok(())
}

fn open(file: &Path, truncates: bool) -> Result<fs::File> {
    if fs::metadata(file).is_ok_and(|existing| existing.is_file() && existing.len() > 0) {
        let mut start = Vec::new();
        let read =
            fs::File::open(file).and_then(|opened| opened.take(1024).read_to_end(&mut start));
        if read.is_err() || !eve_instr_review::is_page(&start) {
            bail!("{} exists, and is not a page of eve-instr's; name another file", file.display());
        }
    }
    let mut options = fs::File::options();
    // The page contains session data, so it gets the same owner-only permissions as the store.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let opened = options.write(true).create(true).truncate(truncates).open(file);
    opened.with_context(|| format!("cannot write {}", file.display()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_check_leaves_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("page.html");
        super::check(&file).unwrap();
        assert!(!file.exists());
    }
}
