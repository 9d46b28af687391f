//! The engine that runs modules on the user's own Node, in a child process.
//!
//! `js/main.mjs` is the other side. It runs the same `../js/driver.js` as the built-in engine.

#[cfg(unix)]
mod launch;
#[cfg(unix)]
mod linker;
#[cfg(unix)]
mod messages;
#[cfg(unix)]
mod process;

use std::{
    env, io,
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
};

use eve_instr_node_apis::Environment;

use crate::{
    diagnostic::Diagnostic,
    engine::{Engine, Instance, InstanceConfig},
};

/// The first version of Node with `module.register`, through which eve-instr supplies modules.
const OLDEST: (u32, u32) = (20, 6);

/// Runs all sessions of an agent in one process, as eve does.
pub(crate) struct Node {
    #[cfg_attr(not(unix), expect(dead_code, reason = "none is ever found"))]
    program: PathBuf,
}

impl Node {
    /// The first `node` on the `PATH` of `environment`, or else on that of this process.
    pub(crate) fn find(environment: &Environment) -> Result<Self, Diagnostic> {
        let (major, minor) = OLDEST;
        let refusal = |why: String| {
            let fix = format!("install Node {major}.{minor} or later, or use `--engine builtin`");
            Diagnostic::new("node", why).fix(fix)
        };
        if !cfg!(unix) {
            let problem = Diagnostic::new("node", "cannot be used as the engine on this system");
            return Err(problem.fix("use Linux, macOS or WSL, or `--engine builtin`"));
        }
        let folders = environment.get("PATH").map(Into::into).or_else(|| env::var_os("PATH"));
        let program = env::split_paths(&folders.unwrap_or_default())
            .filter_map(|folder| std::path::absolute(folder.join("node")).ok())
            .find(|program| program.is_file())
            .ok_or_else(|| refusal("is the chosen engine, and is not on PATH".into()))?;
        let shown = program.display();
        let output = Command::new(&program).arg("--version").stdin(Stdio::null()).output();
        let output = output.map_err(|error| refusal(format!("{shown} cannot be run: {error}")))?;
        let version = String::from_utf8_lossy(&output.stdout);
        let mut numbers = version.trim_start_matches('v').split('.').map(str::parse::<u32>);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) if (major, minor) >= OLDEST => Ok(Self { program }),
            (Some(Ok(_)), _) => Err(refusal(format!("{shown} is too old: {}", version.trim()))),
            _ => Err(refusal(format!("{shown} does not tell its version"))),
        }
    }
}

impl Engine for Node {
    #[cfg(unix)]
    fn start(&self, config: Arc<InstanceConfig>) -> io::Result<Box<dyn Instance>> {
        let launched = launch::launch(&self.program, &config)?;
        Ok(Box::new(process::ProcessHandle::start(launched, config)?))
    }

    #[cfg(not(unix))]
    fn start(&self, _: Arc<InstanceConfig>) -> io::Result<Box<dyn Instance>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn is_shared(&self) -> bool {
        true
    }
}
