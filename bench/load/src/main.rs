//! Load runs on an agent, by default the one in `bench/agent`, with a model that answers at once
//! in this process.

mod client;
mod turns;

use std::{
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use eve_instr_store::{PostgresStore, SqliteStore};

use crate::turns::{AgentOptions, Sessions};

/// Load runs.
#[derive(Parser)]
enum Run {
    /// Many sessions with TypeScript resolvers in one process, on SQLite
    Sessions {
        #[arg(long, default_value_t = 10_000)]
        sessions: usize,
        /// Turns of each session
        #[arg(long, default_value_t = 3)]
        turns: usize,
        /// How many turns run at once
        #[arg(long, default_value_t = 100)]
        concurrency: usize,
        #[command(flatten)]
        agent: AgentOptions,
    },
    /// The same turns through the library, and through the npm client and `chat --json` (needs Node)
    Client(client::Options),
    /// Worker processes that share sessions on one PostgreSQL
    Workers {
        #[arg(long, env = "EVE_INSTR_TEST_POSTGRES", hide_env_values = true, value_name = "URL")]
        postgres: String,
        #[arg(long, default_value_t = 4)]
        workers: usize,
        #[arg(long, default_value_t = 1000)]
        sessions: usize,
        /// Turns of each session, which the workers take in rotation
        #[arg(long, default_value_t = 20)]
        turns: usize,
        #[command(flatten)]
        agent: AgentOptions,
        /// Be this worker, and not the process that starts them
        #[arg(long, hide = true, requires = "tenant")]
        worker: Option<usize>,
        #[arg(long, hide = true)]
        tenant: Option<String>,
    },
}

#[tokio::main]
async fn main() -> Result<()> {
    match Run::parse() {
        Run::Sessions { sessions: count, turns, concurrency, agent } => {
            let folder = tempfile::tempdir()?;
            let store = SqliteStore::open(folder.path().join("sessions.db"))?;
            let sessions = Sessions::new(&agent, Arc::new(store), "load")?;
            let started = Instant::now();
            let times = sessions.send((0..turns).flat_map(|_| 0..count), concurrency).await?;
            report(times, started.elapsed());
            sessions.audit(count, turns).await?;
            let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
            let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
            println!("peak memory: {}", peak.map_or("known on Linux only", str::trim));
        }
        Run::Client(options) => client::compare(&options).await?,
        Run::Workers { postgres, workers, sessions: count, turns, agent, worker, tenant } => {
            let tenant = tenant.unwrap_or_else(|| format!("load-{:x}", fastrand::u64(..)));
            let sessions =
                Sessions::new(&agent, Arc::new(PostgresStore::connect(&postgres).await?), &tenant)?;
            if let Some(worker) = worker {
                let own =
                    |turn| (0..count).filter(move |session| (session + turn) % workers == worker);
                let times =
                    sessions.send((0..turns).flat_map(own), count.div_ceil(workers)).await?;
                times.iter().for_each(|time| println!("{}", time.as_micros()));
                return Ok(());
            }
            let started = Instant::now();
            report(run_workers(workers, &tenant)?, started.elapsed());
            sessions.audit(count, turns).await?;
            sessions.delete(count).await?;
        }
    }
    Ok(())
}

/// Runs this command again in each worker, and gathers the times of their turns.
fn run_workers(workers: usize, tenant: &str) -> Result<Vec<Duration>> {
    let spawn = |worker: usize| {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(std::env::args_os().skip(1)).args([
            "--tenant",
            tenant,
            "--worker",
            &worker.to_string(),
        ]);
        command.stdout(Stdio::piped()).spawn().context("cannot start a worker")
    };
    let mut times = Vec::new();
    for child in (0..workers).map(spawn).collect::<Result<Vec<_>>>()? {
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "a worker failed");
        for line in String::from_utf8(output.stdout)?.lines() {
            times.push(Duration::from_micros(line.parse()?));
        }
    }
    Ok(times)
}

fn report(mut times: Vec<Duration>, elapsed: Duration) {
    times.sort();
    let percentile =
        |share: usize| times.get(times.len() * share / 100).copied().unwrap_or_default();
    let rate = times.len() as f64 / elapsed.as_secs_f64();
    let (count, median, tail) = (times.len(), percentile(50), percentile(99));
    println!(
        "{count} turns in {elapsed:.1?}: {rate:.0} a second, p50 {median:.1?}, p99 {tail:.1?}"
    );
}
