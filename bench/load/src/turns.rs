//! Numbered sessions, the turns sent to them, and the check that all were kept.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use eve_instr_loader::Loader;
use eve_instr_model::{ModelProfile, async_trait};
use eve_instr_runtime::{LanguageModel, ModelError, Prompt, Reply, Runtime, Session, Tenant};
use eve_instr_store::HistoryStore;
use futures_util::{StreamExt, TryStreamExt, stream};

pub(crate) struct Sessions(Tenant);

impl Sessions {
    pub(crate) fn new(store: Arc<dyn HistoryStore>, tenant: &str) -> Result<Self> {
        let agent = Loader::new(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).load()?.agent()?;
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
            self.session(number)?.send("x".repeat(400)).await?;
            Ok(started.elapsed())
        };
        stream::iter(sessions).map(turn).buffer_unordered(concurrency).try_collect().await
    }

    /// Each session must have the agent's two user entries once, and every input and reply.
    pub(crate) async fn audit(&self, sessions: usize, turns: usize) -> Result<()> {
        for number in 0..sessions {
            let messages = self.session(number)?.view().await?.prompt.messages.len();
            ensure!(messages == 2 + 2 * turns, "session {number} has {messages} messages");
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

    async fn complete(
        &self,
        _: &Prompt,
        _: &mut (dyn for<'text> FnMut(&'text str) + Send),
    ) -> Result<Reply, ModelError> {
        Ok(Reply::text("ok"))
    }
}
