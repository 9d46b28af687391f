//! Past calls, rebuilt by folding the journal up to them.

use std::ops::ControlFlow;

use super::walk::JournalWalk;
use crate::{CallReport, Error, PastCall, Session, rules::folds::RebuiltCall};

impl Session {
    /// Every call that the session has made, failed and summary calls too.
    pub async fn explain(&self) -> Result<Vec<CallReport>, Error> {
        let mut reports = Vec::new();
        self.replay(|call| {
            reports.push(call.report);
            ControlFlow::<()>::Continue(())
        })
        .await?;
        Ok(reports)
    }

    /// Rebuilds call `number`, counted from 1, and checks it against the digest stored with it.
    /// Later edits, clears and compactions make no difference.
    pub async fn past_call(&self, number: u64) -> Result<PastCall, Error> {
        Ok(self.explain_call(number).await?.1)
    }

    /// Like [`Session::past_call`], with the call's report. The journal is read only up to that call.
    pub async fn explain_call(&self, number: u64) -> Result<(CallReport, PastCall), Error> {
        let mut made = 0;
        let found = self.replay(|call| {
            made = call.report.number;
            if made == number { ControlFlow::Break(call) } else { ControlFlow::Continue(()) }
        });
        found.await?.ok_or(Error::NoSuchCall { call: number, made })?.checked()
    }

    /// The calls of one turn, counted from 1, including any requested compaction before the next
    /// turn. A turn that has not happened, or that failed before its first call, has no calls.
    pub async fn explain_turn(&self, turn: u64) -> Result<Vec<(CallReport, PastCall)>, Error> {
        let mut calls = Vec::new();
        let visited = self.visit_calls(|report, given| {
            if report.turn > turn {
                return ControlFlow::Break(());
            }
            if report.turn == turn {
                calls.push((report, given));
            }
            ControlFlow::Continue(())
        });
        visited.await?;
        Ok(calls)
    }

    /// Passes each call to `visit` in order, rebuilt and checked, until `visit` returns `Break`.
    /// Prompts share their messages, so the journal is read only once.
    pub async fn visit_calls(
        &self,
        mut visit: impl FnMut(CallReport, PastCall) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let stop = self.replay(|call| match call.checked() {
            Ok((report, given)) => visit(report, given).map_break(Ok),
            Err(mismatch) => ControlFlow::Break(Err(mismatch)),
        });
        stop.await?.unwrap_or(Ok(()))
    }

    async fn replay<T>(
        &self,
        mut visit: impl FnMut(RebuiltCall) -> ControlFlow<T>,
    ) -> Result<Option<T>, Error> {
        let mut walk = JournalWalk::of(self).await?;
        while let Some((.., settled)) = walk.next().await? {
            if let Some(ControlFlow::Break(found)) = settled.map(&mut visit) {
                return Ok(Some(found));
            }
        }
        Ok(walk.finish().and_then(|call| visit(call).break_value()))
    }
}

impl RebuiltCall {
    pub(super) fn checked(self) -> Result<(CallReport, PastCall), Error> {
        if self.given.prompt.digest() != self.digest {
            return Err(Error::ReplayMismatch(self.report.number));
        }
        Ok((self.report, self.given))
    }
}
