//! File operations, each of which can run synchronously or in the background.

use std::fs::{self, File, FileType, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use rquickjs::function::Func;
use rquickjs::{Ctx, IntoJs, Object, Result, Value};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::background;
use super::values::{Bytes, Json, LossyString, NodeError, NodeResult};
use crate::{BuildInput, HostOptions, OutsideRead, read_at_most};

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "camelCase")]
enum FsOperation {
    Read,
    Write { append: bool, exclusive: bool, mode: u32 },
    Access { mode: u32 },
    Stat,
    Lstat,
    Scandir,
    Realpath,
    Readlink,
    Mkdir { mode: u32 },
    Unlink,
    Rmdir,
    Rename { to: PathBuf },
}

enum FsOutput {
    Nothing,
    Bytes(Vec<u8>),
    Data(serde_json::Value),
}

impl<'js> IntoJs<'js> for FsOutput {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        match self {
            Self::Nothing => ().into_js(ctx),
            Self::Bytes(bytes) => Bytes(bytes).into_js(ctx),
            Self::Data(data) => Json(data).into_js(ctx),
        }
    }
}

/// The result of a background operation, with its permit from the read budget. The runtime's memory
/// limit counts the bytes only once JavaScript has them, so the permit is held until then.
struct BackgroundResult {
    output: NodeResult<FsOutput>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl<'js> IntoJs<'js> for BackgroundResult {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        self.output.into_js(ctx)
    }
}

pub(super) fn define<'js>(exports: &Object<'js>, options: &Arc<HostOptions>) -> Result<()> {
    let host = Arc::clone(options);
    let run = move |LossyString(path), Json(operation), Bytes(data)| {
        observe_and_perform(&host, &path, operation, &data)
    };
    let host = Arc::clone(options);
    let room = Arc::new(Semaphore::new(host.read_bytes as usize));
    let start = move |ctx: Ctx<'js>, LossyString(path), Json(operation), Bytes(data)| {
        let (host, room) = (Arc::clone(&host), Arc::clone(&room));
        let share = match operation {
            FsOperation::Read => most_bytes(&host.project_root.join(&path), host.read_bytes),
            _ => 0,
        };
        let work = move || observe_and_perform(&host, &path, operation, &data);
        background::start(&ctx, async move {
            let share = room.acquire_many_owned(share as u32).await.ok();
            let done = tokio::task::spawn_blocking(work).await;
            let output = done.unwrap_or_else(|error| NodeResult(Err(failure(&error.into()))));
            BackgroundResult { output, _permit: share }
        })
    };
    let host = Arc::clone(options);
    let size_read = move |LossyString(path)| {
        host.observe(OutsideRead::Input(BuildInput::Content(host.project_root.join(path))))
    };
    exports.set("run", Func::from(run))?;
    exports.set("start", Func::from(start))?;
    exports.set("sizeRead", Func::from(size_read))
}

fn observe_and_perform(
    host: &HostOptions,
    path: &str,
    operation: FsOperation,
    data: &[u8],
) -> NodeResult<FsOutput> {
    // Joined to the root, an empty path would name the project's folder.
    if path.is_empty() {
        return NodeResult(Err(failure(&ErrorKind::NotFound.into())));
    }
    let path = host.project_root.join(path);
    operation.report(host, &path);
    NodeResult(operation.perform(host, &path, data).map_err(|error| failure(&error)))
}

impl FsOperation {
    fn report(&self, host: &HostOptions, path: &Path) {
        match self {
            Self::Read => host.observe(OutsideRead::Input(BuildInput::Content(path.into()))),
            Self::Scandir => host.observe(OutsideRead::Input(BuildInput::Listing(path.into()))),
            Self::Access { .. } | Self::Stat | Self::Lstat | Self::Realpath | Self::Readlink => {
                host.observe(OutsideRead::Input(BuildInput::Kind(path.into())));
                if matches!(self, Self::Access { mode: 1.. }) {
                    host.observe(OutsideRead::Input(BuildInput::Mode(path.into())));
                }
            }
            Self::Write { .. }
            | Self::Mkdir { .. }
            | Self::Unlink
            | Self::Rmdir
            | Self::Rename { .. } => {}
        }
    }

    fn perform(self, host: &HostOptions, path: &Path, data: &[u8]) -> io::Result<FsOutput> {
        let text = |path: PathBuf| FsOutput::Data(path.to_string_lossy().into());
        match self {
            Self::Read => {
                return read_at_most(File::open(path)?, host.read_bytes).map(FsOutput::Bytes);
            }
            Self::Stat => return fs::metadata(path).map(|metadata| describe(&metadata)),
            Self::Lstat => return fs::symlink_metadata(path).map(|metadata| describe(&metadata)),
            Self::Scandir => return list(path),
            Self::Realpath => return dunce::canonicalize(path).map(text),
            Self::Readlink => return fs::read_link(path).map(text),
            Self::Write { append, exclusive, mode } => {
                let mut options = OpenOptions::new();
                options.write(true).create(true).create_new(exclusive);
                options.append(append).truncate(!append);
                #[cfg(unix)]
                std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
                options.open(path)?.write_all(data)?;
            }
            Self::Mkdir { mode } => {
                let mut builder = fs::DirBuilder::new();
                #[cfg(unix)]
                std::os::unix::fs::DirBuilderExt::mode(&mut builder, mode);
                builder.create(path)?;
            }
            Self::Access { mode } => access(path, mode)?,
            Self::Unlink => fs::remove_file(path)?,
            Self::Rmdir => fs::remove_dir(path)?,
            Self::Rename { to } => fs::rename(path, host.project_root.join(to))?,
        }
        Ok(FsOutput::Nothing)
    }
}

/// The most bytes that reading `path` can give. A device or a pipe has no known size.
fn most_bytes(path: &Path, limit: u64) -> u64 {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => metadata.len().min(limit),
        Ok(_) => limit,
        Err(_) => 0,
    }
}

#[cfg(unix)]
fn access(path: &Path, mode: u32) -> io::Result<()> {
    Ok(rustix::fs::access(path, rustix::fs::Access::from_bits_truncate(mode as _))?)
}

/// As in Node on Windows, the only access ever denied is a write to a file that is marked read-only.
#[cfg(not(unix))]
fn access(path: &Path, mode: u32) -> io::Result<()> {
    const W_OK: u32 = 2;
    let metadata = fs::metadata(path)?;
    let is_denied = mode & W_OK != 0 && metadata.is_file() && metadata.permissions().readonly();
    if is_denied { Err(ErrorKind::PermissionDenied.into()) } else { Ok(()) }
}

fn list(path: &Path) -> io::Result<FsOutput> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        entries.push((entry.file_name().to_string_lossy().into_owned(), kind(entry.file_type()?)));
    }
    entries.sort();
    Ok(FsOutput::Data(json!(entries)))
}

fn kind(file_type: FileType) -> &'static str {
    match file_type {
        _ if file_type.is_file() => "file",
        _ if file_type.is_dir() => "directory",
        _ if file_type.is_symlink() => "link",
        _ => "other",
    }
}

fn describe(metadata: &fs::Metadata) -> FsOutput {
    let milliseconds = |time: io::Result<SystemTime>| {
        let elapsed = time.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        elapsed.unwrap_or_default().as_secs_f64() * 1000.0
    };
    FsOutput::Data(json!({
        "kind": kind(metadata.file_type()),
        "size": metadata.len(),
        "atime": milliseconds(metadata.accessed()),
        "mtime": milliseconds(metadata.modified()),
        "birthtime": milliseconds(metadata.created()),
    }))
}

/// The code and the wording that Node gives `error`.
fn failure(error: &io::Error) -> NodeError {
    let (code, message) = match error.kind() {
        ErrorKind::NotFound => ("ENOENT", "no such file or directory"),
        ErrorKind::PermissionDenied => ("EACCES", "permission denied"),
        ErrorKind::AlreadyExists => ("EEXIST", "file already exists"),
        ErrorKind::NotADirectory => ("ENOTDIR", "not a directory"),
        ErrorKind::IsADirectory => ("EISDIR", "illegal operation on a directory"),
        ErrorKind::DirectoryNotEmpty => ("ENOTEMPTY", "directory not empty"),
        ErrorKind::ReadOnlyFilesystem => ("EROFS", "read-only file system"),
        ErrorKind::StorageFull => ("ENOSPC", "no space left on device"),
        ErrorKind::CrossesDevices => ("EXDEV", "cross-device link not permitted"),
        ErrorKind::InvalidFilename => ("ENAMETOOLONG", "name too long"),
        ErrorKind::InvalidInput => ("EINVAL", "invalid argument"),
        ErrorKind::FileTooLarge => return NodeError { code: "EFBIG", message: error.to_string() },
        _ => return NodeError { code: "EIO", message: error.to_string() },
    };
    NodeError { code, message: message.to_owned() }
}
