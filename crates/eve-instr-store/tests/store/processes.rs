//! Other processes on the same store: this test program again, obeying one command a line.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStderr, Command, Stdio},
    sync::Arc,
    time::Duration,
};

use eve_instr_store::{Append, HistoryStore, Revision, SessionLock, StoreError};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::support::{commit, key, push, texts};

const PLACE: &str = "EVE_INSTR_TEST_WORKER_PLACE";
const WAIT: Duration = Duration::from_secs(60);

pub(crate) struct Worker {
    child: Child,
    answers: BufReader<ChildStderr>,
}

impl Worker {
    pub(crate) fn start(place: &str) -> Self {
        Self::after(":", place)
    }

    /// Starts under the limits that the shell command `setup` sets.
    pub(crate) fn after(setup: &str, place: &str) -> Self {
        let script =
            format!(r#"{setup}; exec "$0" --exact processes::worker --ignored --nocapture"#);
        let mut child = Command::new("sh")
            .args(["-c", &script])
            .arg(std::env::current_exe().unwrap())
            .env(PLACE, place)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut worker = Self { answers: BufReader::new(child.stderr.take().unwrap()), child };
        assert_eq!(worker.answer(), "ready");
        worker
    }

    pub(crate) fn tell(&mut self, command: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{command}").unwrap();
    }

    fn answer(&mut self) -> String {
        (&mut self.answers).lines().next().unwrap().unwrap()
    }

    pub(crate) fn ask(&mut self, command: &str) -> String {
        self.tell(command);
        self.answer()
    }

    /// Returns once every thread has stopped, which is some time after the signal is sent.
    pub(crate) fn suspend(&self) {
        let pid = Pid::from_child(&self.child);
        kill_process(pid, Signal::STOP).unwrap();
        assert!(waitpid(Some(pid), WaitOptions::UNTRACED).unwrap().unwrap().1.stopped());
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn resume(&self) {
        kill_process(Pid::from_child(&self.child), Signal::CONT).unwrap();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// Starts `count` workers, gives them their commands at one moment, and expects success.
pub(crate) fn all_at_once(place: &str, count: usize, command: impl Fn(usize) -> String) {
    let mut workers: Vec<_> = (0..count).map(|_| Worker::start(place)).collect();
    workers.iter_mut().enumerate().for_each(|(index, worker)| worker.tell(&command(index)));
    workers.iter_mut().for_each(|worker| assert_eq!(worker.answer(), "ok"));
}

/// Eight processes take five turns each on one session, and no turn is cut into.
pub(crate) async fn racers_take_whole_turns(place: &str) {
    all_at_once(place, 8, |_| "turns s 5".into());
    assert_eq!(texts(&*open(place).await.unwrap(), &key("s")).await, ["ask", "reply"].repeat(40));
}

/// A process that takes turn after turn with no pause still lets another in, time and again.
pub(crate) async fn a_greedy_holder_starves_nobody(place: &str) {
    let store = open(place).await.unwrap();
    let mut greedy = Worker::start(place);
    assert_eq!(greedy.ask("turns s 1"), "ok");
    greedy.tell("turns s 1000000000");
    let mut waits = Vec::new();
    for _ in 0..9 {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let before = store.revision(&key("s")).await.unwrap().number;
        let lock = store.lock(&key("s"), WAIT).await.unwrap();
        waits.push((store.revision(&key("s")).await.unwrap().number - before) / 2);
        lock.release().await;
    }
    waits.sort_unstable();
    assert!(waits[4] <= 5, "the turns that went by in each wait: {waits:?}");
}

pub(crate) async fn open(place: &str) -> Result<Arc<dyn HistoryStore>, StoreError> {
    match place {
        #[cfg(feature = "postgres")]
        url if url.contains("://") => {
            Ok(Arc::new(eve_instr_store::PostgresStore::connect(url).await?))
        }
        #[cfg(feature = "sqlite")]
        path if path.starts_with('/') => Ok(Arc::new(eve_instr_store::SqliteStore::open(path)?)),
        _ => panic!("no backend for {place}"),
    }
}

async fn turns(store: Arc<dyn HistoryStore>, name: String, count: usize) -> Result<(), StoreError> {
    let key = key(&name);
    for _ in 0..count {
        let lock = store.lock(&key, WAIT).await?;
        let asked = push(&*store, &key, "ask").await?;
        tokio::time::sleep(Duration::from_millis(2)).await;
        store.append(Append::new(&key, asked, commit("reply")).into()).await?;
        lock.release().await;
    }
    Ok(())
}

#[derive(Default)]
struct State {
    store: Option<Arc<dyn HistoryStore>>,
    held: Vec<(SessionLock, Revision)>,
}

impl State {
    async fn obey(&mut self, place: &str, command: &str) -> Result<(), StoreError> {
        let store = match &self.store {
            Some(store) => store.clone(),
            None => self.store.insert(open(place).await?).clone(),
        };
        match command.split(' ').collect::<Vec<_>>()[..] {
            ["lock", name] => {
                let lock = store.lock(&key(name), WAIT).await?;
                self.held.push((lock, store.revision(&key(name)).await?));
            }
            ["try", name] => store.lock(&key(name), Duration::ZERO).await?.release().await,
            ["finish", name] => {
                let (lock, revision) = self.held.pop().unwrap();
                let outcome =
                    store.append(Append::new(&key(name), revision, commit("late")).into()).await;
                lock.release().await;
                outcome?;
            }
            ["push", name, text] => _ = push(&*store, &key(name), text).await?,
            ["turns", name, count] => turns(store, name.into(), count.parse().unwrap()).await?,
            ["crowd", prefix, count] => {
                let names =
                    (0..count.parse().unwrap()).map(|index: u32| format!("{prefix}-{index}"));
                let tasks = names.map(|name| turns(store.clone(), name, 2));
                let outcomes = tasks.collect::<tokio::task::JoinSet<_>>().join_all().await;
                outcomes.into_iter().collect::<Result<(), _>>()?;
            }
            _ => panic!("unknown command {command}"),
        }
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[ignore = "not a test: the other process of tests that need one"]
async fn worker() {
    let Ok(place) = std::env::var(PLACE) else { return };
    let mut state = State::default();
    eprintln!("ready");
    for command in std::io::stdin().lines() {
        match state.obey(&place, &command.unwrap()).await {
            Ok(()) => eprintln!("ok"),
            Err(error) => eprintln!("{error}"),
        }
    }
}
