//! Past calls, rebuilt by folding the journal up to them.

use std::ops::ControlFlow;

use eve_instr_model::journal::Entry;

use crate::{
    CallReport, Error, PastCall, Session,
    driver::Reader,
    rules::{
        State,
        folds::{CallReports, rebuild},
    },
};

impl Session {
    /// Every call that the session has made, failed and summary calls too.
    pub async fn explain(&self) -> Result<Vec<CallReport>, Error> {
        let mut calls = CallReports::default();
        self.replay(|state, entry| {
            calls.apply(state, entry);
            ControlFlow::<()>::Continue(())
        })
        .await?;
        Ok(calls.reports)
    }

    /// Rebuilds call `number`, counted from 1, and checks it against the digest stored with it.
    /// Later edits, clears and compactions make no difference.
    pub async fn past_call(&self, number: u64) -> Result<PastCall, Error> {
        let mut made = 0;
        let found = self.replay(|state, entry| {
            if let Entry::Call { prompt, reply_limit, summary, .. } = entry {
                made += 1;
                if made == number {
                    return ControlFlow::Break((
                        rebuild(state, *reply_limit, summary.as_deref()),
                        *prompt,
                    ));
                }
            }
            ControlFlow::Continue(())
        });
        let (call, digest) = found.await?.ok_or(Error::NoSuchCall { call: number, made })?;
        if call.prompt.digest() == digest { Ok(call) } else { Err(Error::ReplayMismatch(number)) }
    }

    /// Shows `visit` each entry of the journal, with the state before it, until it breaks off.
    async fn replay<T>(
        &self,
        mut visit: impl FnMut(&State, &Entry) -> ControlFlow<T>,
    ) -> Result<Option<T>, Error> {
        let mut reader = Reader::new(self.store(), &self.key, 1, self.require().await?);
        let mut state = State::default();
        while let Some(commit) = reader.next().await? {
            for entry in &commit.entries {
                if let ControlFlow::Break(found) = visit(&state, entry) {
                    return Ok(Some(found));
                }
                if !commit.applies(entry, &mut state) {
                    return Err(reader.damage().await);
                }
            }
        }
        Ok(None)
    }
}
