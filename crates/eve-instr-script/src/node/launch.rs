//! Starts Node with a channel that nothing else can read or write.

use std::{
    fs,
    io::{self, PipeReader},
    os::{
        fd::OwnedFd,
        unix::{fs::PermissionsExt, net::UnixStream, process::CommandExt},
    },
    path::Path,
    process::{Child, Command},
};

use tempfile::TempDir;

use crate::{engine::InstanceConfig, js::files};

const FILES: &[(&str, &str)] = files!["js/": "channel.mjs", "hooks.mjs", "main.mjs", "outside.mjs", "watch.mjs", "watchdog.mjs"];

/// Moves the two sockets to descriptors 3 and 4, which Node does not pass to its children.
/// Everything that the agent's code prints then goes to standard error.
const MOVE_SOCKETS: &str = r#"exec "$0" "$1" 3<&0 4>&1 </dev/null >&2"#;

pub(super) struct LaunchedProcess {
    pub(super) child: Child,
    /// The socket for commands, which Node reads in its event loop.
    pub(super) commands: UnixStream,
    /// The socket for Node's calls and notifications. Node blocks on it for a call's result.
    pub(super) messages: UnixStream,
    pub(super) printed: PipeReader,
    /// The folder with [`FILES`]. Node removes it after reading them.
    pub(super) folder: TempDir,
}

pub(super) fn launch(program: &Path, config: &InstanceConfig) -> io::Result<LaunchedProcess> {
    let private = fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("eve-instr-").permissions(private).tempdir()?;
    for (name, source) in FILES {
        fs::write(folder.path().join(name), source)?;
    }
    let ((commands, their_commands), (messages, their_messages)) =
        (UnixStream::pair()?, UnixStream::pair()?);
    let (printed, their_output) = io::pipe()?;
    let child = Command::new("/bin/sh")
        .args(["-c", MOVE_SOCKETS])
        .arg(program)
        .arg(folder.path().join("main.mjs"))
        .current_dir(&config.root)
        .env_clear()
        .envs(config.environment.clone().into_variables())
        .stdin(OwnedFd::from(their_commands))
        .stdout(OwnedFd::from(their_messages))
        .stderr(their_output)
        // In its own process group, Node gets no Ctrl-C, and can kill the group without killing this process.
        .process_group(0)
        .spawn()
        .map_err(|error| io::Error::other(format!("in {}: {error}", config.root.display())))?;
    Ok(LaunchedProcess { child, commands, messages, printed, folder })
}
