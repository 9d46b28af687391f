//! Past calls with their replies and totals, and what a preview says of the cache.

use std::sync::Arc;

use eve_instr_model::{
    Agent, Approval, Caller, Context, Digest, Dynamic, FailureKind, Instruction, ModelError, Usage,
    memory::{FileMemory, MemorySlot},
};
use eve_instr_runtime::{
    AgentManifest, Answer, BreakCause, CallReport, Diff, Reply, SourceSize, Totals,
};

use crate::support::{Model, history, in_memory, session, summarized, tool, waiting_call, words};

fn replies<'a>(calls: impl IntoIterator<Item = &'a CallReport>) -> Vec<String> {
    calls.into_iter().map(|call| call.reply.as_ref().unwrap().text().into_owned()).collect()
}

#[tokio::test]
async fn a_fork_does_not_count_the_calls_that_it_copied() {
    let usage = Some(Usage { input: 100, output: 7, cache_read: Some(60), cache_write: None });
    let model = Model::new(move |_| Ok(Reply { usage, ..Reply::text("ok") }));
    let original = session(in_memory(Agent::builder()).model(model));
    original.send(words(50)).await.unwrap();
    original.send(words(50)).await.unwrap();
    original.compact().await.unwrap();
    let fork = original.fork("fork".parse().unwrap(), None).await.unwrap();
    fork.send("three").await.unwrap();

    let totals = Totals::of(&original.explain().await.unwrap());
    assert_eq!((totals.calls, totals.copied, totals.usage.input), (3, 0, 300));
    let totals = Totals::of(&fork.explain().await.unwrap());
    assert_eq!(
        (totals.calls, totals.copied, totals.uncached(), totals.usage.output),
        (1, 3, 40, 7)
    );
}

#[tokio::test]
async fn totals_cover_cached_tokens_that_a_server_counted_apart() {
    let usage = Some(Usage { input: 10, output: 7, cache_read: Some(60), cache_write: Some(30) });
    let model = Model::new(move |_| Ok(Reply { usage, ..Reply::text("ok") }));
    let session = session(in_memory(Agent::builder()).model(model));
    session.send("one").await.unwrap();
    let totals = Totals::of(&session.explain().await.unwrap());
    assert_eq!((totals.usage.input, totals.uncached()), (90, 30));
    assert_eq!(session.explain().await.unwrap()[0].input_tokens(), 90);
    assert_eq!(session.charges(&mut Default::default()).await.unwrap()[0].usage.input, 90);
}

#[tokio::test]
async fn a_turns_calls_come_with_their_replies_after_a_clear() {
    let session = session(in_memory(Agent::builder().tool(tool("a"))).model(Model::obedient()));
    for input in ["one", "use a", "three"] {
        session.send(input).await.unwrap();
    }
    session.clear().await.unwrap();
    let calls = session.explain_turn(2).await.unwrap();
    let calls: Vec<_> = calls.iter().map(|(report, _)| report).collect();
    assert_eq!(calls.iter().map(|call| call.number).collect::<Vec<_>>(), [2, 3]);
    assert_eq!(calls[0].reply.as_ref().unwrap().tool_calls().next().unwrap().name, "a");
    assert_eq!(replies(calls), ["", "ok"]);
    assert!(session.explain_turn(4).await.unwrap().is_empty());
}

#[tokio::test]
async fn each_slice_of_a_summary_has_its_own_reply() {
    let summarizer = Model::new(|prompt| Ok(Reply::text(prompt.digest().to_string())));
    let runtime = in_memory(Agent::builder());
    let session = session(runtime.model(summarized(Model::saying("ok"), summarizer.clone())));
    session.send(words(2000)).await.unwrap();
    session.clone().with_context_window(1000).compact().await.unwrap();

    let (calls, asked) = (session.explain().await.unwrap(), summarizer.prompts());
    assert!(asked.len() > 2 && calls.len() == 1 + asked.len());
    for (reply, prompt) in replies(&calls[1..]).iter().zip(asked) {
        assert!(reply.ends_with(&prompt.digest().to_string()), "{reply}");
    }
}

#[tokio::test]
async fn a_preview_names_what_is_removed_and_where_the_prefix_breaks() {
    let kept = Agent::builder().instruction("policy", Instruction::system(words(100)));
    let agent = kept.clone().instruction("old", Instruction::system("Be brief."));
    let runtime = in_memory(agent).model(Model::saying("ok")).build();
    let session = runtime.session("s".parse().unwrap());
    assert!(session.preview("one").await.unwrap().prefix.is_none());
    session.send("one").await.unwrap();
    assert!(session.preview("two").await.unwrap().prefix.unwrap().breaks.is_empty());

    runtime.deploy(kept.build().unwrap());
    let preview = session.preview("two").await.unwrap();
    let [change] = &preview.changes[..] else { panic!("{:?}", preview.changes) };
    assert_eq!((change.verb(), change.before.as_deref()), ("removed", Some("Be brief.")));
    let prefix = preview.prefix.unwrap();
    assert_eq!(prefix.breaks[0].cause, BreakCause::Deployment { source: "old".into() });
    assert_eq!((prefix.kept, prefix.afresh), (100, preview.prompt.messages.tokens()));

    let sizes = SourceSize::of(&preview.prompt);
    let names: Vec<_> = sizes.iter().map(|size| &*size.source).collect();
    assert_eq!(names, ["policy", "inputs", "replies"]);
    assert_eq!(sizes.iter().map(|size| size.tokens).sum::<u64>(), preview.prompt.tokens());
}

#[tokio::test]
async fn a_preview_predicts_the_breaks_that_explain_reports_and_a_diff_blames_none_on_the_agent() {
    for step in ["nothing", "clear", "compact", "fail"] {
        let model = Model::new(|prompt| match &*prompt.messages.last().unwrap().text() {
            "fail" => Err(ModelError::new(FailureKind::Rejected, "refused")),
            _ => Ok(Reply::text("ok")),
        });
        let session = session(in_memory(Agent::builder()).model(model));
        session.send(words(50)).await.unwrap();
        match step {
            "clear" => session.clear().await.unwrap(),
            "compact" => drop(session.compact().await.unwrap()),
            "fail" => drop(session.send("fail").await.unwrap_err()),
            _ => {}
        }
        assert!(session.diff().await.unwrap().is_empty(), "{step}");
        let predicted = session.preview("two").await.unwrap().prefix.unwrap();
        session.send("two").await.unwrap();
        let call = session.explain().await.unwrap().pop().unwrap();
        assert_eq!(call.breaks.is_empty(), step == "nothing");
        assert_eq!(
            (predicted.breaks, predicted.shared_messages),
            (call.breaks, call.shared_messages)
        );
    }
}

#[test]
fn a_diff_lists_the_memos_of_every_resolver_and_of_no_memory() {
    let agent = Agent::builder()
        .memory(MemorySlot::per_caller("notes", FileMemory::default()))
        .usage_limit(async |_| Ok(false))
        .parked_agents(async |_| Ok(Vec::new()));
    let edited = agent.clone().instruction("policy", Instruction::system("Be brief."));
    let (agent, edited) = (agent.build().unwrap(), edited.build().unwrap());
    let diff = Diff::between(&agent, &edited);
    assert_eq!(diff.dropped_memos, ["parked agents", "usage limit"]);
    assert_eq!(Diff::since(&AgentManifest::of(&agent), &edited).unwrap(), diff);
}

#[test]
fn a_resolvers_version_changes_the_deployment_of_an_agent_that_has_none() {
    let deployment = |version: &str| {
        let resolver = Dynamic::new("brief").on_turn_start(async |_| Ok(None));
        let agent = Agent::builder().instructions_from(resolver.with_version(Digest::of(version)));
        agent.build().unwrap().deployment()
    };
    assert_ne!(deployment("1"), deployment("2"));
}

#[tokio::test]
async fn a_preview_sees_an_edit_that_a_refused_turn_has_already_stored() {
    let agent = |text: &str| Agent::builder().instruction("policy", Instruction::system(text));
    let runtime = in_memory(agent("One.")).model(Model::saying("ok")).context_window(2000).build();
    let session = runtime.session("s".parse().unwrap());
    session.send("one").await.unwrap();
    runtime.deploy(agent("Two.").build().unwrap());
    session.send(words(5000)).await.unwrap_err();
    let breaks = session.preview("two").await.unwrap().prefix.unwrap().breaks;
    assert_eq!(breaks[0].cause, BreakCause::Deployment { source: "policy".into() });
}

#[tokio::test]
async fn a_diff_checks_a_parked_call_against_the_tools_that_a_resume_would_have() {
    let tools = Dynamic::new("early").before_each_call(async |ctx: Context| {
        let refund = tool("refund").approval(|_, _| Approval::Ask);
        Ok(Vec::from_iter((ctx.messages().len() < 2).then(|| Arc::new(refund) as _)))
    });
    let session = session(in_memory(Agent::builder().tools_from(tools)).model(Model::obedient()));
    session.send("use refund").await.unwrap();
    let call = waiting_call(&session).await;
    assert_eq!(session.diff().await.unwrap().refused_tools, [""; 0]);
    session.resume(vec![Answer::Approve { call, by: Caller::new("boss") }]).await.unwrap();
    assert!(history(&session).await.contains(&"tool: refund done".into()));
}

#[tokio::test]
async fn a_preview_says_that_the_turn_would_park_on_its_usage_limit() {
    let usage = Some(eve_instr_model::Usage { output: 9, ..Default::default() });
    let model = Model::new(move |_| Ok(Reply { usage, ..Reply::text("ok") }));
    let session = session(in_memory(Agent::builder().usage_limit(async |_| Ok(true))).model(model));
    assert_eq!(session.preview("one").await.unwrap().would_park, []);
    session.send("one").await.unwrap();
    let waiting = session.preview("two").await.unwrap().would_park;
    assert_eq!(session.send("two").await.unwrap(), eve_instr_runtime::Outcome::Parked(waiting));
}

#[test]
fn a_rust_agent_is_compared_with_the_manifest_of_its_last_release() {
    use eve_instr_model::{
        Approval, ApprovalPolicy, BoxError, Context, Dynamic, FnTool, Instruction, Skill, ToolCall,
        ToolSet, ToolSpec, async_trait, memory,
    };

    struct Unset;
    #[async_trait]
    impl ApprovalPolicy for Unset {
        async fn approval(&self, _: &ToolCall, _: Context) -> Result<Approval, BoxError> {
            Ok(Approval::NotNeeded)
        }

        fn is_set(&self) -> bool {
            false
        }
    }

    let agent = |days: u32| {
        let spec = ToolSpec { version: days.to_string(), ..crate::support::spec("pay") };
        let pay = FnTool::new(spec, async |_: (), _| Ok(())).approval(|_, _| Approval::Ask);
        let agent = Agent::builder()
            .instruction(
                "policy",
                Instruction::system(format!("Be kind.\nRefund for {days} days.\nBye.")),
            )
            .on_turn_start("brief", async |_| Ok(None))
            .skill(Skill::new("forms", "Forms.", "Fill them in."))
            .dynamic_tools("more", async |_| Ok(Vec::new()))
            .memory(memory::MemorySlot::per_caller("notes", memory::FileMemory::default()))
            .approval(Unset)
            .tool(pay);
        agent.version("7").build().unwrap()
    };
    let saved = serde_json::to_string(&AgentManifest::of(&agent(30))).unwrap();
    let released: AgentManifest = serde_json::from_str(&saved).unwrap();
    assert!(Diff::since(&released, &agent(30)).unwrap().is_empty());
    let diff = Diff::since(&released, &agent(14)).unwrap();
    assert_eq!(diff, Diff::between(&agent(30), &agent(14)));
    let shown = diff.to_string();
    let edit = "[system] policy: changed\n    Be kind.\n  - Refund for 30 days.\n  + Refund for 14 days.\n    Bye.\n";
    assert!(
        shown.contains(edit) && shown.contains("A parked call of pay would be refused."),
        "{shown}"
    );

    let without_resolver = agent(30).to_builder().without("more").build().unwrap();
    assert_eq!(Diff::between(&agent(30), &without_resolver).refused_tools, ["a tool from more"]);
    let without_memory = agent(30).to_builder().without("notes").build().unwrap();
    assert_eq!(Diff::between(&agent(30), &without_memory).refused_tools.len(), 1);
    // A file memory's tools never ask, so only the agent's policy can have parked their calls.
    let notes = memory::MemorySlot::per_caller("notes", memory::FileMemory::default());
    let never_parks = Agent::builder().memory(notes).build().unwrap();
    assert_eq!(Diff::between(&never_parks, &without_memory).refused_tools, [""; 0]);
    let with_tools = |version: &str, may_ask| {
        let tools = Dynamic::new("more").on_turn_start(async |_| Ok(Vec::new()));
        let tool_set = ToolSet { version: version.into(), may_ask };
        Agent::builder().tools_from(tools.with_tool_set(tool_set)).build().unwrap()
    };
    for (version, may_ask, refused) in [("1", true, 0), ("2", true, 1), ("2", false, 0)] {
        let released = AgentManifest::of(&with_tools("1", may_ask));
        let diff = Diff::since(&released, &with_tools(version, may_ask)).unwrap();
        assert_eq!(diff.refused_tools.len(), refused, "{version} {may_ask}");
    }

    // A policy that the build did not see is no change, but it may have parked a call in production.
    let ungated = |version: &str| {
        let spec = ToolSpec { version: version.into(), ..crate::support::spec("pay") };
        Agent::builder().tool(FnTool::new(spec, async |_: (), _| Ok(())))
    };
    let new = ungated("2").build().unwrap();
    let plain = Diff::between(&ungated("1").build().unwrap(), &new);
    let unset = Diff::between(&ungated("1").approval(Unset).build().unwrap(), &new);
    assert_eq!(plain.changes, unset.changes);
    assert_eq!((plain.refused_tools, unset.refused_tools), (vec![], vec!["pay".to_owned()]));
}

#[test]
fn a_diff_names_a_limit_on_usage_that_was_removed() {
    let limited = Agent::builder().usage_limit(async |_| Ok(false)).build().unwrap();
    let changes = Diff::between(&limited, &Agent::builder().build().unwrap()).changes;
    assert!(matches!(&changes[..], [only] if only.after.is_none()), "{changes:?}");
}
