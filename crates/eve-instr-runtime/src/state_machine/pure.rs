//! Tests the rules with no executor, store or clock. Replies call several tools, answers arrive in any order,
//! and crashes come in between.

use std::{collections::BTreeMap, sync::Arc};

use eve_instr_model::{
    Agent, Approval, CallOptions, Caller, FnTool, Message, ModelProfile, Origin, Part, Reply,
    Timestamp, ToolCall, ToolOutput, ToolSpec,
    journal::{Entry, ToolProgress, TurnStart},
};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    Answer, WaitingFor,
    rules::{
        Action, CallRules, Deployment, Draft, LocalTurnProgress, NextStep, OpenToolCall,
        ResolverResults, StagedWork, State, answers, decide, next, reply,
        review::{self, ToolCallReview},
        window::{ModelLimits, WindowSettings},
    },
};

/// What the test did to one call, which determines the call's expected result.
#[derive(Default)]
struct ExpectedCall {
    is_invalid: bool,
    was_asked: bool,
    is_approved: bool,
    runs: u32,
    /// Text that the call's final result must contain.
    result: Option<&'static str>,
}

struct SessionSimulation {
    random: Rng,
    deployment: Deployment,
    rules: CallRules,
    draft: Draft,
    progress: LocalTurnProgress,
    journal: Vec<Entry>,
    fates: BTreeMap<String, ExpectedCall>,
}

impl SessionSimulation {
    fn new(seed: u64) -> Self {
        let spec = ToolSpec::new("pay", "", json!({ "properties": { "cents": { "minimum": 1 } } }));
        let agent = Agent::builder().tool(FnTool::new(spec, async |_: Value, _| Ok(())));
        let agent = agent.build().unwrap();
        let mut draft = Draft::default();
        draft.stage(Entry::TurnStarted(Arc::new(TurnStart::new("t".into(), "Pay.".into()))));
        Self {
            random: Rng::with_seed(seed),
            deployment: Deployment::new(agent.clone()),
            rules: CallRules {
                model: Arc::new(ModelProfile::new("m")),
                options: CallOptions::default(),
                window: WindowSettings {
                    agent,
                    stated: None,
                    model: ModelLimits::default(),
                    percent: None,
                    result_budget: None,
                    restores_context: false,
                },
                max_steps: u32::MAX,
            },
            draft,
            progress: LocalTurnProgress::default(),
            journal: Vec::new(),
            fates: BTreeMap::new(),
        }
    }

    fn run(&mut self) {
        while self.draft.state().open_turn().is_some() {
            match next(self.draft.state(), &self.progress, &self.rules) {
                NextStep::Act(Action::Review(calls)) => {
                    calls.iter().for_each(|open| self.review(open))
                }
                NextStep::Act(Action::RunTools(calls)) => self.run_tools(calls),
                NextStep::Act(Action::Park(mut waiting)) => {
                    self.crash();
                    let waiting = waiting.swap_remove(self.random.usize(..waiting.len()));
                    self.answer(waiting.call.id, waiting.waiting_for);
                }
                NextStep::Stage(StagedWork::Resolve) => {
                    let resolved = ResolverResults {
                        session: None,
                        turn: None,
                        functions: Vec::new(),
                        skills: self.deployment.static_skills.clone(),
                        tools: self.deployment.static_tools.clone(),
                        parked_agents: Vec::new(),
                        is_over_limit: false,
                    };
                    decide::update_prompt(
                        &mut self.draft,
                        &self.deployment,
                        &self.rules,
                        &resolved,
                    );
                    self.progress.is_resolved = true;
                }
                NextStep::Act(Action::Call { reply_limit }) => {
                    let prompt = decide::record_call(
                        &mut self.draft,
                        Timestamp(0),
                        reply_limit,
                        &self.rules.window,
                    );
                    self.check_results(prompt.messages.iter());
                    self.reply();
                }
                other => panic!("{other:?}"),
            }
        }
    }

    fn reply(&mut self) {
        let mut reply = Reply::text("Done.");
        for _ in 0..self.random.usize(..6) {
            let (id, cents) = (format!("c{:03}", self.fates.len()), self.random.i8(-1..8));
            let result = (cents < 1).then_some("invalid input");
            self.fates.insert(
                id.clone(),
                ExpectedCall { is_invalid: cents < 1, result, ..ExpectedCall::default() },
            );
            let arguments = json!({ "cents": cents }).to_string();
            reply.parts.push(Part::ToolCall(ToolCall { id, name: "pay".into(), arguments }));
        }
        reply::accept(
            &mut self.draft,
            Origin::Model,
            reply,
            &self.deployment.static_tools,
            &self.rules,
            &mut self.progress,
        )
        .unwrap();
    }

    fn review(&mut self, open: &OpenToolCall) {
        let (state, fate) = (self.draft.state(), self.fates.get_mut(&open.call.id).unwrap());
        let Deployment { static_tools, static_skills, .. } = &self.deployment;
        let reviewed = review::review(&self.draft, static_tools, static_skills, open, false);
        let progress = match reviewed.unwrap() {
            ToolCallReview::Decided(progress) => progress,
            ToolCallReview::AskPolicies(_) => {
                assert!(!fate.is_invalid, "a policy saw input that breaks the schema");
                let denied = Some(Approval::Denied("revoked".into()));
                let answers = [
                    Some(Approval::NotNeeded),
                    Some(Approval::Ask),
                    Some(Approval::Ask),
                    denied,
                    None,
                ];
                let answer = self.random.choice(answers).unwrap();
                match &answer {
                    Some(Approval::Denied(_)) => fate.result = Some("revoked"),
                    Some(Approval::NotNeeded) => {}
                    _ => fate.was_asked = true,
                }
                match review::verdict(state, open, vec![answer]) {
                    Ok(progress) => progress,
                    // The policy failed, so the approved call is reviewed again.
                    Err(_) => return assert!(fate.is_approved),
                }
            }
            ToolCallReview::ReadResult(_) => panic!("there is only `pay`"),
        };
        self.draft.advance_tool(&open.call.id, progress);
    }

    fn run_tools(&mut self, mut calls: Vec<ToolCall>) {
        self.random.shuffle(&mut calls);
        let crashes_after = self.random.usize(..4 * calls.len());
        for (index, call) in calls.iter().enumerate() {
            let fate = self.fates.get_mut(&call.id).unwrap();
            assert!(
                fate.result.is_none() && (fate.is_approved || !fate.was_asked),
                "{} may not run",
                call.id
            );
            fate.runs += 1;
            if index >= crashes_after {
                fate.result = Some("outcome is unknown");
            } else if self.random.u8(..5) == 0 {
                self.draft.advance_tool(&call.id, ToolProgress::Delegated);
            } else {
                fate.result = Some("paid");
                self.draft.advance_tool(&call.id, review::finished(ToolOutput::ok("paid")));
            }
        }
        if crashes_after < calls.len() {
            self.crash();
        }
    }

    fn answer(&mut self, call: String, waiting_for: WaitingFor) {
        let (fate, by) = (self.fates.get_mut(&call).unwrap(), Caller::new("owner"));
        let answer = match waiting_for {
            WaitingFor::Result => {
                fate.result = Some("elsewhere");
                Answer::Result { call, output: ToolOutput::ok("elsewhere") }
            }
            WaitingFor::Approval if self.random.bool() => {
                fate.is_approved = true;
                Answer::Approve { call, by }
            }
            WaitingFor::Approval => {
                fate.result = Some("too dear");
                Answer::Deny { call, by, note: "too dear".into() }
            }
        };
        self.draft.state().call_awaiting(&answer).unwrap();
        answers::record(&mut self.draft, answer.clone());
        assert!(self.draft.state().call_awaiting(&answer).is_err(), "an answer counts once");
    }

    /// Simulates a crash: another process takes over, with nothing but the journal.
    fn crash(&mut self) {
        self.journal.extend(self.draft.take());
        let mut state = State::default();
        self.journal.iter().for_each(|entry| state.apply(entry));
        assert_eq!(&state, self.draft.state());
        (self.draft, self.progress) = (Draft::new(state), LocalTurnProgress::default());
        self.draft.settle_interrupted_tools();
    }

    /// Asserts that each call so far has its own result, in the order of the calls.
    fn check_results<'a>(&self, messages: impl Iterator<Item = &'a Message>) {
        let results: Vec<_> = messages.filter_map(Message::tool_result).collect();
        assert_eq!(results.len(), self.fates.len());
        for ((call, output), (id, fate)) in results.into_iter().zip(&self.fates) {
            assert!(call == id && output.text.contains(fate.result.unwrap()), "{id}: {output:?}");
            assert!(fate.runs <= 1, "{id} ran twice");
        }
    }
}

#[test]
fn parallel_calls_each_get_their_own_result_and_run_only_if_they_may() {
    let mut results = std::collections::BTreeSet::new();
    for seed in 0..100 {
        let mut life = SessionSimulation::new(seed);
        life.run();
        results.extend(life.fates.values().filter_map(|fate| fate.result));
    }
    assert_eq!(results.len(), 6, "every way to end was met: {results:?}");
}
