//! The rate of turns through the npm client, beside the library's. Both use SQLite and the `echo`
//! model, which is the one model that the binary has inside its process.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use eve_instr_loader::Loader;
use eve_instr_runtime::{
    Runtime,
    providers::{Route, RouteOptions},
};
use eve_instr_store::SqliteStore;
use futures_util::{StreamExt, TryStreamExt, stream};

/// The least share of the library's rate that the client must reach.
const TARGET: f64 = 0.5;
const TENANT: &str = "load";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The eve-instr binary, built with the same profile as this program
    #[arg(long, value_name = "FILE")]
    binary: PathBuf,
    /// The agent's project
    #[arg(long, value_name = "DIR", default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/.."))]
    agent: PathBuf,
    #[arg(long, default_value_t = 1000)]
    sessions: usize,
    /// Turns of each session
    #[arg(long, default_value_t = 3)]
    turns: usize,
    /// How many turns run at once
    #[arg(long, default_value_t = 100)]
    concurrency: usize,
}

pub(crate) async fn compare(options: &Options) -> Result<()> {
    let (folder, text) = (tempfile::tempdir()?, "x".repeat(400));
    let stores = ["library.db", "client.db"].map(|name| folder.path().join(name));
    let library = through_library(options, &stores[0], &text).await?;
    let client = through_client(options, &stores[1], &text)?;
    for store in &stores {
        audit(options, store).await?;
    }
    let (turns, share) = ((options.sessions * options.turns) as f64, library / client);
    println!("library: {:.0} turns a second", turns / library);
    println!("client:  {:.0} turns a second, {share:.2} of the library's", turns / client);
    ensure!(share >= TARGET, "the client is below {TARGET} of the library's rate");
    Ok(())
}

/// The seconds that the turns take, after one that warms the process up.
async fn through_library(options: &Options, store: &Path, text: &str) -> Result<f64> {
    let agent = Loader::new(&options.agent).load()?.agent()?;
    let model = Route::choose("echo", &RouteOptions::default(), |_| None)?.connect()?;
    let runtime = Runtime::builder(agent, Arc::new(SqliteStore::open(store)?)).model(model).build();
    let tenant = runtime.tenant(TENANT.parse()?);
    let turn = async |session: String| {
        tenant.session(session.parse()?).send(text).await?;
        anyhow::Ok(())
    };
    turn("warm-up".into()).await?;
    let started = Instant::now();
    let sessions = (0..options.turns).flat_map(|_| 0..options.sessions).map(|it| it.to_string());
    let turns = stream::iter(sessions).map(turn).buffer_unordered(options.concurrency);
    turns.try_collect::<()>().await?;
    Ok(started.elapsed().as_secs_f64())
}

fn through_client(options: &Options, store: &Path, text: &str) -> Result<f64> {
    let output = Command::new("node")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/client.mjs"))
        .args([options.sessions, options.turns, options.concurrency].map(|it| it.to_string()))
        .args([text, "--model", "echo", "--tenant", TENANT, "--store"])
        .args([store, Path::new("-C"), &options.agent])
        .env("EVE_INSTR_BINARY", &options.binary)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start node")?;
    ensure!(output.status.success(), "the client's run failed");
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

async fn audit(options: &Options, store: &Path) -> Result<()> {
    let tenant = Runtime::for_store(Arc::new(SqliteStore::open(store)?)).tenant(TENANT.parse()?);
    for number in 0..options.sessions {
        let turns = tenant.session(number.to_string().parse()?).view().await?.turns;
        ensure!(turns == options.turns as u64, "session {number} has {turns} turns");
    }
    Ok(())
}
