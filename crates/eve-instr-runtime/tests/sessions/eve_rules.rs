//! The named rules of eve's versions, and sessions that move between them.

use eve_instr_model::{
    Agent, AgentBuilder, Approval, BoxError, Caller, Context, EveRule, EveRules, FnTool,
    Instruction, Prompt, Scope, Settings, Skill, Tool, ToolCall, ToolOutput, ToolSpec, Tools,
    async_trait,
    memory::{Memory, MemoryProvider, MemorySlot, Record},
};
use eve_instr_runtime::{Answer, ChangeKind, Delivery, Diff, Error, Runtime, Session};
use serde_json::Value;
use std::sync::Arc;

use crate::support::*;

fn under(rules: EveRules) -> AgentBuilder {
    Agent::builder().settings(Settings { rules, ..Settings::default() })
}

/// A tenant's session whose model loads the skill that an input `load NAME` names, fails on `fail`,
/// and is otherwise obedient.
struct Live {
    runtime: Runtime,
    session: Session,
    model: Arc<Model>,
}

impl Live {
    fn new(agent: AgentBuilder) -> Self {
        let model = Model::new(|prompt| {
            let input = prompt.messages.last().unwrap().text();
            match input.strip_prefix("load ") {
                Some(name) => Ok(calls(&[("eve__skill", &format!(r#"{{"name":"{name}"}}"#))])),
                None if input == "fail" => Err(eve_instr_runtime::ModelError::new(
                    eve_instr_runtime::FailureKind::Other,
                    "down",
                )),
                None => Ok(obey(prompt)),
            }
        });
        let runtime =
            in_memory(agent).model(summarized(model.clone(), Model::saying("gist"))).build();
        let session = runtime.tenant("north".parse().unwrap()).session("s".parse().unwrap());
        Self { runtime, session, model }
    }

    fn deploy(&self, agent: AgentBuilder) {
        self.runtime.deploy(agent.build().unwrap());
    }

    /// Sends `input`, and gives the messages of the turn's last call, without their roles.
    async fn send(&self, input: &str) -> Vec<String> {
        self.session.send(Delivery::new(input).caller(Caller::new("ann"))).await.unwrap();
        self.latest().messages.iter().map(|message| message.text().into()).collect()
    }

    fn latest(&self) -> Prompt {
        self.model.prompts().pop().unwrap()
    }

    async fn assert_that_every_call_rebuilds(&self) {
        let mut rebuilt = Vec::new();
        for call in self.session.explain().await.unwrap().iter().filter(|call| !call.is_summary) {
            rebuilt.push(self.session.past_call(call.number).await.unwrap().prompt);
        }
        assert_eq!(rebuilt, self.model.prompts());
    }
}

fn briefed(rules: EveRules, brief: &str) -> AgentBuilder {
    under(rules)
        .dynamic("plan", async |_: Context| Ok(Some(Instruction::user("plan"))))
        .instruction("brief", Instruction::user(brief))
}

#[tokio::test]
async fn user_instructions_are_renewed_only_while_the_rule_applies() {
    let live = Live::new(briefed(EveRules::NONE, "v1"));
    live.send("one").await;
    live.deploy(briefed(EveRules::EVE_1, "v1"));
    assert_eq!(live.session.diff().await.unwrap().changes[0].source, "rules");
    assert_eq!(live.send("two").await, ["v1", "plan", "one", "ok", "two"]);

    live.deploy(briefed(EveRules::EVE_1, "v2"));
    let kinds: Vec<_> =
        live.session.diff().await.unwrap().changes.iter().map(|it| it.kind).collect();
    assert_eq!(kinds, [ChangeKind::User]);
    live.session.send("fail").await.unwrap_err();
    assert_eq!(live.send("three").await[5..], ["ok", "v2", "three"]);

    live.session.compact().await.unwrap();
    assert_eq!(live.session.view().await.unwrap().removed_instructions, []);
    assert_eq!(live.send("four").await[1..], ["v2", "plan", "four"]);

    live.session.clear().await.unwrap();
    live.deploy(briefed(EveRules::NONE, "v3"));
    assert_eq!(live.send("five").await, ["five"]);
    live.deploy(briefed(EveRules::EVE_1, "v3"));
    assert_eq!(live.send("six").await, ["five", "ok", "v3", "plan", "six"]);
    live.assert_that_every_call_rebuilds().await;
}

#[tokio::test]
async fn restoring_brings_back_no_static_text_that_a_deploy_has_replaced() {
    let agent = |brief| {
        let settings =
            Settings { rules: EveRules::EVE_1, restore_context: true, ..Settings::default() };
        briefed(EveRules::EVE_1, brief)
            .on_session_start("start", async |_: Context| Ok(Some(Instruction::user("start"))))
            .settings(settings)
    };
    let live = Live::new(agent("v1"));
    live.send("one").await;
    live.session.clear().await.unwrap();
    live.deploy(agent("v2"));
    assert_eq!(live.send("two").await, ["start", "v2", "plan", "two"]);
}

#[tokio::test]
async fn a_seed_that_was_withdrawn_with_its_turn_is_not_taken_for_one_that_a_clear_removed() {
    let live = Live::new(under(EveRules::EVE_1));
    live.send("one").await;
    live.deploy(briefed(EveRules::EVE_1, "late"));
    live.session.send("fail").await.unwrap_err();
    live.deploy(under(EveRules::NONE));
    live.send("two").await;
    assert_eq!(live.session.view().await.unwrap().removed_instructions, []);
}

#[tokio::test]
async fn every_call_in_a_small_window_has_each_renewed_instruction_once() {
    let settings =
        Settings { rules: EveRules::EVE_1, context_window: Some(2000), ..Settings::default() };
    let read = FnTool::new(spec("read"), async |_: Value, _| Ok(words(150)));
    let live = Live::new(briefed(EveRules::EVE_1, "brief").tool(read).settings(settings));
    for turn in 0..30 {
        live.send(&words(40 + turn * 7)).await;
        live.send("use read read").await;
    }
    for prompt in live.model.prompts() {
        let count = |text| prompt.messages.iter().filter(|it| it.text() == text).count();
        assert_eq!(["brief", "plan"].map(count), [1, 1]);
    }
    assert!(
        live.session.explain().await.unwrap().iter().filter(|call| call.is_summary).count() > 2
    );
    live.assert_that_every_call_rebuilds().await;
}

#[test]
fn a_diff_names_other_rules_and_says_that_a_renewed_edit_reaches_live_sessions() {
    let [old, new] = [briefed(EveRules::NONE, "v1"), briefed(EveRules::EVE_1, "v2")]
        .map(|it| it.build().unwrap());
    let changes = Diff::between(&old, &new).changes;
    let changes: Vec<_> = changes.iter().map(|it| (it.kind, &*it.source)).collect();
    assert_eq!(changes, [(ChangeKind::Setting, "rules"), (ChangeKind::User, "brief")]);
}

fn skilled(rules: EveRules, body: &str) -> AgentBuilder {
    under(rules).skill(Skill::new("fit", "Sizes.", body))
}

#[tokio::test]
async fn an_edit_to_a_loaded_skill_gets_one_notice() {
    let notices =
        |texts: Vec<String>| texts.iter().filter(|it| it.contains("`fit` was edited")).count();
    let live = Live::new(skilled(EveRules::NONE, "v1"));
    live.send("load fit").await;
    live.deploy(skilled(EveRules::NONE, "v2"));
    assert_eq!(notices(live.send("one").await), 0);
    live.deploy(skilled(EveRules::EVE_1, "v2"));
    live.session.send("fail").await.unwrap_err();
    assert_eq!(notices(live.send("two").await), 1);
    assert_eq!(notices(live.send("load fit").await), 1);
    live.deploy(skilled(EveRules::EVE_1, "v3"));
    assert_eq!(notices(live.send("load fit").await), 2);
    live.session.compact().await.unwrap();
    live.deploy(skilled(EveRules::EVE_1, "v4"));
    assert_eq!(notices(live.send("three").await), 0);
    live.assert_that_every_call_rebuilds().await;
}

#[tokio::test]
async fn static_skills_are_in_system_text_and_only_others_are_announced() {
    let named_by_input = async |ctx: Context| {
        Ok(Vec::from_iter(
            ctx.input().strip_prefix("add ").map(|name| Skill::new(name, "Mine.", "")),
        ))
    };
    let live = Live::new(skilled(EveRules::EVE_1, "").dynamic_skills("more", named_by_input));
    let list = || {
        live.latest()
            .system
            .parts()
            .iter()
            .map(|it| (it.scope, it.text.lines().skip(1).collect::<String>()))
            .collect::<Vec<_>>()
    };
    assert_eq!(live.send("one").await, ["one"]);
    assert_eq!(list(), [(Scope::Static, "- fit: Sizes.".into())]);
    assert_eq!(live.send("add fit").await.len(), 4);
    assert_eq!(list(), [(Scope::Function, "- fit: Mine.".into())]);
    assert!(live.send("add wash").await[5].ends_with("now.\n- wash: Mine."));
    assert!(live.send("two").await[8].starts_with("Only the skills"));
    live.session.clear().await.unwrap();
    assert_eq!(live.send("three").await, ["three"]);
}

#[tokio::test]
async fn a_call_parked_on_a_dynamic_tool_never_runs_its_static_namesake() {
    let agent = |rules| {
        under(rules).tool(tool("quote")).dynamic_tools("trade", async |_: Context| {
            let spec = ToolSpec { description: "Trade.".into(), ..spec("quote") };
            let trade =
                FnTool::new(spec, async |_: Value, _| Ok("trade")).approval(|_, _| Approval::Ask);
            Ok(vec![Arc::new(trade) as Arc<dyn Tool>] as Tools)
        })
    };
    let live = Live::new(agent(EveRules::NONE));
    live.send("use quote").await;
    live.deploy(agent(EveRules::NONE.with(EveRule::StaticToolWins)));
    let (call, by) = (waiting_call(&live.session).await, Caller::new("boss"));
    let approval = Answer::Approve { call: call.clone(), by: by.clone() };
    assert!(matches!(live.session.resume(vec![approval]).await, Err(Error::ToolChanged { .. })));
    live.session.resume(vec![Answer::Deny { call, by, note: String::new() }]).await.unwrap();
    assert_eq!(live.send("use quote").await.last().unwrap(), "quote done");
}

struct Wave(ToolSpec);

#[async_trait]
impl Tool for Wave {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn call(&self, _: &ToolCall, _: Context) -> Result<ToolOutput, BoxError> {
        Ok(ToolOutput::ok("waved").ending_turn())
    }
}

#[tokio::test]
async fn one_call_ends_the_turn_only_under_its_rule() {
    for (rules, model_calls) in [(EveRules::NONE, 2), (EveRules::EVE_1, 1)] {
        let live = Live::new(under(rules).tool(Wave(spec("wave"))).tool(tool("look")));
        live.send("use wave look missing").await;
        assert_eq!(live.model.prompts().len(), model_calls);
        assert_eq!(history(&live.session).await[3], "tool: look done");
    }
}

/// Recalls what follows `=` in the input.
struct Stock;

#[async_trait]
impl MemoryProvider for Stock {
    async fn recall(&self, _: &Memory, ctx: Context) -> Result<Vec<Record>, BoxError> {
        Ok(Vec::from_iter(ctx.input().split_once('=').map(|(_, text)| Record::keyed("list", text))))
    }
}

#[tokio::test]
async fn earlier_versions_of_a_record_stay_until_a_summary_or_a_removal() {
    let mut slot = MemorySlot::per_caller("stock", Stock);
    slot.keeps_versions = true;
    let live = Live::new(Agent::builder().memory(slot));
    let records = async |input| {
        live.send(input).await;
        let messages = live.latest().messages;
        let records = messages.iter().filter(|message| message.is_recalled());
        records.map(|it| it.text().lines().last().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(records("=a").await, ["a"]);
    assert_eq!(records("=b").await, ["a", "b"]);
    assert_eq!(records("=b").await, ["a", "b"]);
    assert_eq!(records("=a").await, ["a", "b", "a"]);
    assert!(live.session.explain().await.unwrap().iter().all(|call| call.breaks.is_empty()));
    live.session.compact().await.unwrap();
    assert_eq!(records("=c").await, ["a", "c"]);
    assert_eq!(records("=").await, [""; 0]);
    live.assert_that_every_call_rebuilds().await;
}
