//! The Rust side of one Node process: a thread each for its commands, its messages and its output.

use std::{
    future::poll_fn,
    io::{self, BufRead, BufReader, PipeReader, Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    process::Child,
    sync::Arc,
    task::Poll,
    thread,
    time::{Duration, Instant},
};

use eve_instr_model::BoxError;
use eve_instr_node_apis::{BuildInput, ConsoleSink, OutsideRead};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    launch::LaunchedProcess,
    linker::Linker,
    messages::{BlockingCall, Command, Notification},
};
use crate::{
    engine::{
        EngineHost, Failure, Instance, InstanceConfig, Job, SessionFact, SessionFacts, SyncCall,
        block_on,
    },
    module::is_installed,
};

/// How long Node gets to exit, with its children, once its channel has closed.
const GRACE: Duration = Duration::from_secs(2);
const GRACE_POLL: Duration = Duration::from_millis(5);
/// Only a new process can retry a module that failed to load. A restart loses every session's module
/// variables, so a load failure restarts only a process that is at least this old.
const RETRY_LOADING: Duration = Duration::from_secs(60);
/// Output with no line break is shown in pieces of this size.
const PRINTED_BYTES: u64 = 64 << 10;

/// A command as a line of JSON, which may not be ready yet.
type PendingCommand = BoxFuture<'static, String>;

pub(super) struct ProcessHandle(Arc<Process>);

struct Process {
    host: Arc<EngineHost>,
    linker: Linker,
    messages: UnixStream,
    started: Instant,
    /// The queue of commands, or else why the process has ended.
    commands: Mutex<Result<UnboundedSender<PendingCommand>, Option<Failure>>>,
}

impl ProcessHandle {
    pub(super) fn start(
        launched: LaunchedProcess,
        config: Arc<InstanceConfig>,
    ) -> io::Result<Self> {
        let LaunchedProcess { child, commands: socket, messages, printed, folder } = launched;
        let (commands, lines) = unbounded_channel();
        let (host, linker) = (EngineHost::new(config.clone()), Linker::new(config));
        let commands = Mutex::new(Ok(commands));
        let handle =
            Self(Arc::new(Process { host, linker, messages, started: Instant::now(), commands }));

        let thread = || thread::Builder::new().name("eve-instr-node".into());
        let process = handle.0.clone();
        thread().spawn(move || {
            process.serve(child);
            drop(folder);
        })?;
        thread().spawn(move || write_commands(lines, socket))?;
        let host = handle.0.host.clone();
        thread().spawn(move || show_output(printed, &host))?;
        Ok(handle)
    }
}

impl Instance for ProcessHandle {
    fn submit(&self, job: Job, request: String) {
        let (module, facts) = (job.module.clone(), job.facts().as_ref().map(lasting_facts));
        let id = self.0.host.admit(job);
        let command = line_of(&Command::Run { id, module: &module, request: &request, facts });
        self.0.send(async { command }.boxed());
    }

    fn is_alive(&self) -> bool {
        self.0.commands.lock().is_ok()
    }

    fn stop(&self) {
        self.0.end(None);
    }

    fn forget_abandoned(&self) {
        self.0.host.forget_abandoned();
    }
}

impl Drop for ProcessHandle {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Process {
    fn send(&self, line: PendingCommand) {
        let commands = self.commands.lock().clone();
        match commands {
            // Sending fails only if Node has exited, and then `serve` is about to fail the job.
            Ok(commands) => drop(commands.send(line)),
            Err(failure) => self.host.close(failure),
        }
    }

    /// Fails the running jobs and closes the channel, which makes Node exit.
    fn end(&self, failure: Option<Failure>) {
        let mut commands = self.commands.lock();
        if commands.is_ok() {
            *commands = Err(failure.clone());
            drop(commands);
            self.messages.shutdown(Shutdown::Both).ok();
            self.host.close(failure);
        }
    }

    /// Handles Node's messages until Node exits.
    fn serve(&self, mut child: Child) {
        let (mut reader, mut line) = (BufReader::new(&self.messages), String::new());
        while reader.read_line(&mut line).is_ok() && line.ends_with('\n') {
            if self.handle(&line).is_err() {
                self.end(Some(Failure::new("lost touch with Node")));
            }
            line.clear();
            if reader.buffer().is_empty() {
                self.host.wake_callers();
            }
        }
        for _ in 0..GRACE.div_duration_f32(GRACE_POLL) as u32 {
            if !matches!(child.try_wait(), Ok(None)) {
                break;
            }
            thread::sleep(GRACE_POLL);
        }
        child.kill().ok();
        let status = child.wait().map_or_else(|error| error.to_string(), |it| it.to_string());
        self.end(Some(Failure::new(format!("was running when Node ended ({status})"))));
    }

    fn handle(&self, line: &str) -> Result<(), BoxError> {
        if let Some(question) = line.strip_prefix('?') {
            self.host.wake_callers();
            let answer = match self.answer(question) {
                // The reply must be one line. A raw line break in JSON is only white space, so replace it.
                Ok(json) => format!("+{}\n", json.replace('\n', " ")),
                Err(error) => format!("-{}\n", json!(error.to_string())),
            };
            // If Node has gone, its exit status says more than this error would.
            (&self.messages).write_all(answer.as_bytes()).ok();
            return Ok(());
        }
        match serde_json::from_str(line)? {
            Notification::Succeed(id, json) => {
                self.host.finish(id, Ok(Box::<str>::from(json).into()))
            }
            Notification::Fail(id, json) => {
                let mut failure = Failure::reported(json.get());
                failure.stack = self.linker.stack(&failure.stack);
                failure.poisons_instance &= self.started.elapsed() > RETRY_LOADING;
                self.host.finish(id, Err(failure));
            }
            Notification::AsyncCall(number, wait) => {
                let wait = serde_json::from_str(wait.get()).map(|it| self.host.clone().wait(it));
                let settled = async { wait?.await }.map(move |answer: Result<_, BoxError>| {
                    let error = answer.as_ref().err().map(ToString::to_string);
                    line_of(&Command::Settle { number, json: answer.ok(), error })
                });
                self.send(settled.boxed());
            }
            Notification::Pulse {} => {}
            Notification::Fatal { message, detail, stack } => {
                let stack = self.linker.stack(&stack);
                // With no job running, only a warning can report the exit.
                if let Some(news) = detail.as_ref().or(self.host.is_idle().then_some(&message)) {
                    self.host.refused(news, &stack, false);
                }
                let limits = &self.linker.links.config.limits;
                self.end(Some(Failure::thrown(message, stack).with_limit_named(limits)));
            }
        }
        Ok(())
    }

    fn answer(&self, question: &str) -> Result<String, BoxError> {
        let (config, linker) = (&self.linker.links.config, &self.linker);
        let answer = match serde_json::from_str(question)? {
            // Node loads CommonJS through `fs`, so the load shows as an ordinary read.
            BlockingCall::Ask(SyncCall::Observe {
                read: OutsideRead::Input(BuildInput::Content(file)),
            }) if is_installed(&file.to_string_lossy()) => {
                json!(linker.note_package_file(&file))
            }
            BlockingCall::Ask(call) => return self.host.answer(call),
            BlockingCall::SessionFact { job, name } => {
                let facts = self.host.facts(job);
                return facts.ok_or("`ctx` was read after its call had ended")?.encode(name);
            }
            BlockingCall::InstanceConfig {} => json!({
                "variables": config.environment.clone().into_variables(),
                "busyTime": config.limits.busy_time.as_secs_f64() * 1e3,
                "isObserved": config.observer.is_some(),
                "isPinned": config.pins.is_some(),
            }),
            BlockingCall::Resolve { parent, specifier } => {
                json!(linker.resolve(&parent, &specifier))
            }
            BlockingCall::Load { url, names } => linker.load(&url, names)?,
            BlockingCall::Target { importer, specifier, as_import } => {
                json!(linker.links.target(&importer, &specifier, as_import))
            }
            BlockingCall::Open(id) => linker.open(&id)?,
            BlockingCall::ModuleAt(location) => json!(linker.links.module_at(&location)),
        };
        Ok(answer.to_string())
    }
}

/// The session data that is sent with each job, since a closure may read it after the job's end.
fn lasting_facts(facts: &SessionFacts) -> Value {
    use SessionFact::{Channel, Input, Model, Now, Session, TurnId};

    let encode =
        |fact| (json!(fact).as_str().unwrap_or_default().to_owned(), facts.encode(fact).ok());
    Value::from_iter([Session, Channel, TurnId, Input, Now, Model].map(encode))
}

fn line_of(command: &Command<'_>) -> String {
    serde_json::to_string(command).expect("plain data always serializes") + "\n"
}

/// Writes each line once it is ready. A caller never waits for Node to read.
fn write_commands(mut lines: UnboundedReceiver<PendingCommand>, mut socket: UnixStream) {
    let mut coming = FuturesUnordered::new();
    let writing = poll_fn(|task| {
        while let Poll::Ready(line) = lines.poll_recv(task) {
            let Some(line) = line else { return Poll::Ready(()) };
            coming.push(line);
        }
        let mut batch = String::new();
        while let Poll::Ready(Some(line)) = coming.poll_next_unpin(task) {
            batch += &line;
        }
        if socket.write_all(batch.as_bytes()).is_ok() { Poll::Pending } else { Poll::Ready(()) }
    });
    block_on(writing, None);
}

fn show_output(printed: PipeReader, host: &EngineHost) {
    let (mut printed, mut line) = (BufReader::new(printed), Vec::new());
    while matches!(printed.by_ref().take(PRINTED_BYTES).read_until(b'\n', &mut line), Ok(1..)) {
        host.print(&String::from_utf8_lossy(&line));
        line.clear();
    }
}
