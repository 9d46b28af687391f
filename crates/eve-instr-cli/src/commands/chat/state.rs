//! A chat's state between turns, and reloading the agent after an edit.

use anyhow::Result;
use eve_instr_loader::Build;
use eve_instr_runtime::Session;

use crate::{
    args::{OutputFormat, TurnArgs},
    commands::outcome,
    exit,
    project::{EnvVariables, Project, StoreOpenMode, TenantSessions},
    sender::SenderIdentity,
    ui::say,
};

/// A chat's session, with the build and the runtime that serve the next turn.
pub(super) struct Chat<'a> {
    pub(super) project: &'a Project,
    pub(super) sender: SenderIdentity,
    pub(super) sessions: TenantSessions,
    pub(super) session: Session,
    /// Whether `--continue` found the session.
    pub(super) is_continued: bool,
    pub(super) build: Build,
    variables: EnvVariables,
}

impl<'a> Chat<'a> {
    pub(super) async fn open(project: &'a Project, turn: &TurnArgs) -> Result<Self> {
        let build = project.load()?;
        let variables = project.variables()?;
        let sessions = project.connected(&build, StoreOpenMode::Create).await?;
        let session = sessions.for_turn(turn).await?;
        let sender = SenderIdentity::new(turn, &session).await?;
        Ok(Self { project, sender, sessions, session, is_continued: turn.latest, build, variables })
    }

    pub(super) async fn send(&self, text: &str) -> Result<()> {
        let running = self.session.send(self.sender.delivery(text));
        outcome::finish(self.project, &self.session, running, OutputFormat::default()).await
    }

    pub(super) async fn pick_up_edits(&mut self) {
        if !self.build.is_current()
            && let Err(error) = self.redeploy().await
        {
            exit::show(&error);
            say!(Note, "Carrying on with the last good build.");
        }
    }

    async fn redeploy(&mut self) -> Result<()> {
        let (build, variables) = (self.project.load_strict()?, self.project.reread_variables()?);
        // A new runtime resets module variables, so keep the old runtime if the edit changed nothing.
        if build.manifest().digest() != self.build.manifest().digest()
            || build.notes() != self.build.notes()
            || variables != self.variables
        {
            self.sessions = self.project.connected(&build, StoreOpenMode::Create).await?;
            self.session = self.sessions.tenant.session(self.session.id().clone());
            let deployment = self.sessions.runtime.agent().deployment();
            say!(Note, "Picked up edits: deployment {deployment:.12}.");
        }
        (self.build, self.variables) = (build, variables);
        Ok(())
    }
}
