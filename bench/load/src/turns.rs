//! Numbered sessions, the turns sent to them, and the check that all were kept.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use eve_instr_loader::Loader;
use eve_instr_model::{ModelProfile, async_trait};
use eve_instr_runtime::{
    LanguageModel, ModelError, OnChunk, Prompt, Reply, Runtime, Session, Tenant,
};
use eve_instr_store::HistoryStore;
use futures_util::{StreamExt, TryStreamExt, stream};

const INPUT_BYTES: usize = 400;
const REPLY: &str = "ok";

#[derive(clap::Args)]
pub(crate) struct AgentOptions {
    /// The agent's project, such as bench/typical after `npm install` there
    #[arg(long, value_name = "DIR", default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/.."))]
    agent: PathBuf,
    /// Let sessions reuse each other's engines, and so share module variables
    #[arg(long)]
    reuse_engines: bool,
}

pub(crate) struct Sessions(Tenant);

impl Sessions {
    pub(crate) fn new(
        options: &AgentOptions,
        store: Arc<dyn HistoryStore>,
        tenant: &str,
    ) -> Result<Self> {
        let agent =
            Loader::new(&options.agent).reuse_engines(options.reuse_engines).load()?.agent()?;
        let model = Arc::new(InstantModel(ModelProfile::new("instant")));
        Ok(Self(Runtime::builder(agent, store).model(model).build().tenant(tenant.parse()?)))
    }

    /// Sends 400 bytes to each session named, and returns how long each turn took.
    pub(crate) async fn send(
        &self,
        sessions: impl Iterator<Item = usize>,
        concurrency: usize,
    ) -> Result<Vec<Duration>> {
        let turn = async |number| {
            let started = Instant::now();
            self.session(number)?.send("x".repeat(INPUT_BYTES)).await?;
            Ok(started.elapsed())
        };
        stream::iter(sessions).map(turn).buffer_unordered(concurrency).try_collect().await
    }

    /// Each session must have every input and reply, and none of the agent's user entries twice.
    pub(crate) async fn audit(&self, sessions: usize, turns: usize) -> Result<()> {
        let mut first_entries = None;
        for number in 0..sessions {
            let prompt = self.session(number)?.view().await?.prompt;
            let mut counts = BTreeMap::new();
            for message in prompt.messages.iter() {
                *counts.entry(message.text().to_string()).or_insert(0) += 1;
            }
            let said = [counts.remove(&"x".repeat(INPUT_BYTES)), counts.remove(REPLY)];
            ensure!(said == [Some(turns); 2], "session {number} has {said:?} inputs and replies");
            let entries = *first_entries.get_or_insert(counts.len());
            ensure!(
                counts.len() == entries && counts.values().all(|count| *count == 1),
                "session {number} has lost or repeated a user entry"
            );
        }
        println!("all {sessions} sessions are whole");
        Ok(())
    }

    pub(crate) async fn delete(&self, sessions: usize) -> Result<()> {
        for number in 0..sessions {
            self.session(number)?.delete().await?;
        }
        Ok(())
    }

    fn session(&self, number: usize) -> Result<Session> {
        Ok(self.0.session(number.to_string().parse()?))
    }
}

struct InstantModel(ModelProfile);

#[async_trait]
impl LanguageModel for InstantModel {
    fn profile(&self) -> &ModelProfile {
        &self.0
    }

    async fn complete(&self, _: &Prompt, _: OnChunk<'_>) -> Result<Reply, ModelError> {
        Ok(Reply::text(REPLY))
    }
}
