//! How turns begin, go on and end.

use super::{Call, CallStatus, DeliveryOutcome, ExpectedStep, Oracle};
use crate::state_machine::actions::{ModelBehavior, ToolBehavior};

impl Oracle {
    pub(crate) fn deliver(&mut self, id: Option<u8>, input: String) -> ExpectedStep {
        let is_latest = id.is_some() && self.turn.as_ref().is_some_and(|turn| turn.id == id);
        match id.and_then(|id| self.fates.get(&id)) {
            _ if is_latest && self.is_open() => self.carry_on(),
            Some(DeliveryOutcome::Replied(text)) => ExpectedStep::Replied(text.clone()),
            Some(DeliveryOutcome::KeptSteps) if is_latest => self.carry_on(),
            Some(DeliveryOutcome::KeptSteps) => ExpectedStep::Failed("superseded"),
            None if !self.waiting().is_empty() => ExpectedStep::Failed("parked"),
            None => {
                self.close();
                self.enter();
                self.start_turn(id, input)
            }
        }
    }

    pub(crate) fn resume(&mut self, approve: Option<bool>) -> ExpectedStep {
        if let Some(turn) = self.turn.as_mut().filter(|turn| turn.is_stranded) {
            (turn.is_open, turn.is_stranded) = (true, false);
        }
        if !self.is_open() {
            return ExpectedStep::Failed(if self.exists {
                "nothing to resume"
            } else {
                "not found"
            });
        }
        let tool_changed = self.turn().offered_version != self.version;
        let first = self.turn().calls.iter().find(|call| call.status.is_waiting());
        if tool_changed
            && approve == Some(true)
            && first.is_some_and(|it| it.status == CallStatus::Asked)
        {
            return ExpectedStep::Failed("tool changed");
        }
        self.replace(CallStatus::Running, CallStatus::Done("unknown"));
        let first = self.turn().calls.iter_mut().find(|call| call.status.is_waiting());
        if let (Some(call), Some(approve)) = (first, approve) {
            call.status = match call.status {
                CallStatus::Delegated => CallStatus::Done("elsewhere"),
                _ if !approve => CallStatus::Done("denied"),
                _ => CallStatus::Running,
            };
        }
        self.enter();
        self.advance()
    }

    pub(crate) fn model_step(&mut self, step: &ModelBehavior) -> ExpectedStep {
        match step {
            ModelBehavior::Reply => {
                let text = format!("reply {}", self.tick);
                self.keep_reply(text.clone(), DeliveryOutcome::Replied(text.clone()));
                self.close();
                ExpectedStep::Replied(text)
            }
            ModelBehavior::Call(names) => {
                let call = |(index, name): (usize, &&str)| Call {
                    id: format!("c{}.{index}", self.tick),
                    status: match *name {
                        "free" => CallStatus::Running,
                        "guarded" => CallStatus::Asked,
                        "even" if self.told_tally.is_multiple_of(2) => CallStatus::Asked,
                        _ => CallStatus::Done("no tool"),
                    },
                };
                self.turn().calls = names.iter().enumerate().map(call).collect();
                self.keep_reply(
                    format!("calls {}", self.ids(|_| true).join(" ")),
                    DeliveryOutcome::KeptSteps,
                );
                self.advance()
            }
            ModelBehavior::Overflow if self.compact_automatically() => self.call(),
            ModelBehavior::Overflow | ModelBehavior::Fail => self.fail("model"),
            ModelBehavior::Cancel => self.fail("cancelled"),
        }
    }

    pub(crate) fn tool_step(&mut self, step: ToolBehavior) -> ExpectedStep {
        match step {
            ToolBehavior::Run => {
                let running = self.ids(|status| status == CallStatus::Running);
                self.tally += running.len();
                self.runs.extend(running);
                self.replace(CallStatus::Running, CallStatus::Done("done"));
            }
            ToolBehavior::CrashWhileRunning => {
                let running = self.ids(|status| status == CallStatus::Running);
                let first = self.turn().calls.iter_mut().find(|call| call.id == running[0]);
                first.unwrap().status = CallStatus::Done("done");
                self.tally += 1;
                self.runs.extend_from_slice(&running);
                if running.len() > 1 {
                    return ExpectedStep::Failed("crashed");
                }
            }
            ToolBehavior::RunInReverse => {
                self.replace(CallStatus::Running, CallStatus::Done("elsewhere"))
            }
            ToolBehavior::Delegate => self.replace(CallStatus::Running, CallStatus::Delegated),
            ToolBehavior::Cancel => return self.fail("cancelled"),
            ToolBehavior::CrashAfterOneResult => {
                let mut running = self.turn().calls.iter_mut();
                let running = running.by_ref().filter(|call| call.status == CallStatus::Running);
                if let [first, _, ..] = &mut running.collect::<Vec<_>>()[..] {
                    first.status = CallStatus::Done("elsewhere");
                }
                return ExpectedStep::Failed("crashed");
            }
        }
        self.advance()
    }

    pub(super) fn fail(&mut self, reason: &'static str) -> ExpectedStep {
        self.turn().is_stranded = self.turn().pending.is_none();
        self.close();
        ExpectedStep::Failed(reason)
    }

    pub(super) fn close(&mut self) {
        if !self.is_open() {
            return;
        }
        self.replace(CallStatus::Running, CallStatus::Done("unknown"));
        self.replace(CallStatus::Delegated, CallStatus::Done("unknown"));
        self.replace(CallStatus::Asked, CallStatus::Done("never ran"));
        self.append_results();
        self.turn().is_open = false;
        if let Some(pending) = self.turn().pending.take() {
            self.told = pending.told_before;
        }
    }

    fn enter(&mut self) {
        self.exists = true;
        if std::mem::replace(&mut self.entered_version, self.version) != self.version {
            self.memo = None;
        }
    }

    fn carry_on(&mut self) -> ExpectedStep {
        self.turn().is_open = true;
        self.resume(None)
    }

    fn advance(&mut self) -> ExpectedStep {
        let (running, waiting) = (self.ids(|status| status == CallStatus::Running), self.waiting());
        if !running.is_empty() {
            ExpectedStep::Tools(running)
        } else if !waiting.is_empty() {
            ExpectedStep::Parked(waiting)
        } else {
            self.append_results();
            self.prepare_call()
        }
    }

    fn keep_reply(&mut self, reply: String, fate: DeliveryOutcome) {
        self.history = self.messages();
        if self.turn().pending.is_some() {
            self.turn().input = Some(self.history.len() - 1);
        }
        self.history.push(reply);
        self.turn().pending = None;
        if let Some(id) = self.turn().id {
            self.fates.insert(id, fate);
        }
    }

    fn append_results(&mut self) {
        for Call { id, status } in std::mem::take(&mut self.turn().calls) {
            let CallStatus::Done(result) = status else { unreachable!("{id} has no result") };
            self.history.push(format!("{id}={result}"));
        }
    }

    fn replace(&mut self, old: CallStatus, new: CallStatus) {
        let calls = self.turn().calls.iter_mut();
        calls.filter(|call| call.status == old).for_each(|call| call.status = new);
    }

    fn waiting(&self) -> Vec<String> {
        self.ids(CallStatus::is_waiting)
    }

    fn ids(&self, wanted: impl Fn(CallStatus) -> bool) -> Vec<String> {
        let calls = self.turn.iter().flat_map(|turn| &turn.calls);
        calls.filter(|call| wanted(call.status)).map(|call| call.id.clone()).collect()
    }
}

impl CallStatus {
    fn is_waiting(self) -> bool {
        matches!(self, Self::Asked | Self::Delegated)
    }
}
