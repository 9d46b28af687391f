//! The prompts that an edited agent would have made for past calls.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use eve_instr_model::{
    Agent, AgentBuilder, BoxError, Caller, Context, Digest, Dynamic, EveRule, EveRules, FnTool,
    Instruction, LanguageModel, MessageRole, ModelSelection, ParkedAgent, Scope, Settings, Skill,
    ToolSpec, Tools, Utterance, async_trait,
    memory::{Memory, MemoryProvider, MemorySlot, Record},
};
use eve_instr_runtime::{
    Delivery, FailureKind, ModelError, Prompt, ReplayCaveat, ReplayOptions, ReplayedCall, Reply,
    Runtime, Session,
};
use eve_instr_store::MemoryStore;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Model, calls, lines, spec, words};

/// The version of each file of an agent. Version 0 means that the file is absent.
#[derive(Debug, Clone, Copy)]
struct Files([u8; 12]);

struct Echoing;

#[async_trait]
impl MemoryProvider for Echoing {
    async fn recall(&self, _: &Memory, ctx: Context) -> Result<Vec<Record>, BoxError> {
        Ok(vec![Record::keyed("last", ctx.input()), Record::new(words(ctx.input().len()))])
    }
}

fn versioned<T: 'static>(name: &str, version: u8) -> Dynamic<T> {
    Dynamic::new(name).with_version(Digest::of([version]))
}

/// Every kind of source. The files that are never edited read a clock, which starts at `now`.
fn agent(Files(files): Files, rules: EveRules, now: u32) -> AgentBuilder {
    let text = |name: &str, version: u8, ctx: &Context| format!("{name} {version} {}", ctx.input());
    let mut agent = Agent::builder().settings(Settings { rules, ..Settings::default() });
    for (index, version) in files.into_iter().enumerate().filter(|(_, version)| *version > 0) {
        let name = format!("file{index}");
        let role = if index % 2 == 0 { Instruction::system } else { Instruction::user };
        let fixed = format!("{name} {version}");
        agent = match index {
            0 | 1 => agent.instruction(name, role(fixed)),
            2..=7 => {
                let scope = Dynamic::<()>::SCOPES[index / 2 - 1];
                let resolver = move |ctx: Context| {
                    let said = role(text("said", version, &ctx));
                    async move { Ok::<_, BoxError>(Some(said)) }
                };
                agent.instructions_from(versioned(&name, version).at(scope, Arc::new(resolver)))
            }
            8 => agent.skill(Skill::new("guide", "A guide.", fixed)),
            9 => agent.skill(Skill::new("other", fixed, "Steps.")),
            10 => agent.external_tool(ToolSpec::new("idle", fixed, json!({ "type": "object" }))),
            _ => agent.tools_from(versioned(&name, version).on_turn_start(
                async move |ctx: Context| Ok(offering("offer", text("offer", version, &ctx))),
            )),
        };
        if index == 4 {
            agent = with_clocks(agent, now);
        }
    }
    let parked = async |ctx: Context| {
        let agent = ParkedAgent { name: "helper".into(), description: ctx.input().into() };
        Ok(Vec::from_iter(ctx.input().contains("work").then_some(agent)))
    };
    let work = FnTool::<Value>::new(spec("work"), async |_, _| Ok(words(900)));
    let agent =
        agent.tool(work).parked_agents(parked).skill(Skill::new("fixed", "Stays.", "Steps."));
    agent.memory(MemorySlot::per_caller("notes", Echoing)).version(format!("{files:?}"))
}

fn with_clocks(mut agent: AgentBuilder, now: u32) -> AgentBuilder {
    let clock = || {
        let ticks = Arc::new(AtomicU32::new(now));
        move || format!("time {}", ticks.fetch_add(1, Ordering::Relaxed) / 2)
    };
    for scope in Dynamic::<()>::SCOPES {
        for (name, role) in
            [("system", Instruction::system as fn(String) -> _), ("user", Instruction::user)]
        {
            let time = clock();
            let resolver =
                move |_: Context| std::future::ready(Ok::<_, BoxError>(Some(role(time()))));
            let definition = versioned(&format!("{name} clock {scope}"), 1);
            agent = agent.instructions_from(definition.at(scope, Arc::new(resolver)));
        }
    }
    let time = clock();
    let tools = move |_: Context| std::future::ready(Ok::<_, BoxError>(offering("timed", time())));
    agent.tools_from(versioned("tool clock", 1).at(Scope::Function, Arc::new(tools)))
}

fn offering(name: &str, description: String) -> Tools {
    let spec = ToolSpec::new(name, description, json!({ "type": "object" }));
    vec![Arc::new(FnTool::<Value>::new(spec, async |_, _| Ok("done")))]
}

fn model() -> Arc<Model> {
    Model::new(|prompt| {
        let input = prompt
            .messages
            .iter()
            .rfind(|it| it.text().starts_with("do ") || it.role() == MessageRole::Tool);
        let mut reply = match input.map(|it| it.text()).unwrap_or_default().split(' ').nth(1) {
            _ if prompt.tools.specs().is_empty() => Reply::text("A summary."),
            Some("work") => calls(&[("work", "{}")]),
            Some("load") => calls(&[("eve__skill", r#"{"name":"guide"}"#)]),
            Some("fail") => return Err(ModelError::new(FailureKind::Other, "down")),
            _ => Reply::text("ok"),
        };
        for part in &mut reply.parts {
            if let eve_instr_model::Part::ToolCall(call) = part {
                call.id = input.unwrap().text().replace(' ', "-");
            }
        }
        Ok(reply)
    })
}

fn open(agent: AgentBuilder, store: &Arc<MemoryStore>, window: u64) -> Session {
    let runtime = Runtime::builder(agent.build().unwrap(), store.clone());
    runtime.model(model()).context_window(window).build().session("s".parse().unwrap())
}

async fn play(session: &Session, seed: u64, steps: usize) {
    let mut random = Rng::with_seed(seed);
    for step in 0..steps {
        match random
            .choice(["talk", "talk", "work", "work", "load", "fail", "clear", "compact"])
            .unwrap()
        {
            "clear" if step > 0 => session.clear().await.unwrap(),
            "compact" if step > 0 => drop(session.compact().await.unwrap()),
            input => {
                let caller = Caller::new(*random.choice(&["ann", "ann", "bob"]).unwrap());
                let sent =
                    session.send(Delivery::new(format!("do {input} {step}")).caller(caller)).await;
                assert_eq!(sent.is_err(), input == "fail", "{sent:?}");
            }
        }
    }
}

async fn replayed(session: &Session, without: &[&str]) -> Vec<ReplayedCall> {
    let (mut options, mut calls) = (ReplayOptions::default(), Vec::new());
    options.without = without.iter().map(|name| (*name).into()).collect();
    session.replay_calls(&options, |call| calls.push(call)).await.unwrap();
    calls.retain(|call| !call.report.is_summary);
    calls
}

fn shown(prompt: &Prompt) -> Vec<String> {
    let tools = prompt.tools.specs().iter().map(|it| format!("{}: {}", it.name, it.description));
    tools.chain([prompt.system.as_str().into()]).chain(lines(prompt)).collect()
}

/// File 4 brings the clocks with it, and a call loads file 8, so those two are always there.
fn random_files(random: &mut Rng) -> Files {
    Files(std::array::from_fn(|index| random.u8(u8::from(matches!(index, 4 | 8))..3)))
}

#[tokio::test]
async fn a_replay_makes_the_prompts_that_the_edited_agent_makes_live() {
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let (old, new) = (random_files(&mut random), random_files(&mut random));
        let rules = if seed % 2 == 0 { EveRules::NONE } else { EveRules::EVE_1 };
        let [past, live] = [(); 2].map(|()| Arc::new(MemoryStore::default()));
        play(&open(agent(old, rules, 0), &past, 100_000), seed, 10).await;
        let live = open(agent(new, rules, 0), &live, 100_000);
        play(&live, seed, 10).await;

        let calls = replayed(&open(agent(new, rules, 5000), &past, 100_000), &[]).await;
        let expected = replayed(&live, &[]).await;
        assert_eq!(calls.len(), expected.len());
        for (call, expected) in calls.iter().zip(expected) {
            assert_eq!(
                shown(&call.edited),
                shown(&expected.stored.prompt),
                "seed {seed}: {old:?} to {new:?}"
            );
            assert_eq!(
                call.changes.is_empty(),
                call.edited.digest() == call.stored.prompt.digest()
            );
            assert_eq!(expected.changes, [], "seed {seed}");
        }
    }
}

#[tokio::test]
async fn a_new_instruction_is_all_that_changes_in_a_session_that_outgrew_its_window() {
    let (mut shortened, mut summarized) = (0, 0);
    for seed in 0..8 {
        let (store, mut files) = (Arc::new(MemoryStore::default()), Files([1; 12]));
        files.0[5] = 0;
        let session = open(agent(files, EveRules::NONE, 0), &store, 3000);
        play(&session, seed, 24).await;
        summarized += session.explain().await.unwrap().iter().filter(|it| it.is_summary).count();

        files.0[5] = 7;
        for call in replayed(&open(agent(files, EveRules::NONE, 5000), &store, 3000), &[]).await {
            let (added, rest): (Vec<_>, Vec<_>) =
                shown(&call.edited).into_iter().partition(|line| line.starts_with("user: said 7"));
            assert_eq!(rest, shown(&call.stored.prompt), "seed {seed}");
            assert!(
                added.iter().all(|text| rest.contains(&text.replace("said 7 ", ""))),
                "{added:?}"
            );
            let results = call.edited.messages.iter().filter_map(|message| message.tool_result());
            shortened += results.filter(|(_, output)| output.whole.is_some()).count();
        }
    }
    assert!(shortened > 0 && summarized > 0, "{shortened} shortened, {summarized} summaries");
}

#[tokio::test]
async fn a_session_that_met_the_edit_halfway_changes_only_where_old_text_is_left() {
    let (store, old) = (Arc::new(MemoryStore::default()), Files([1; 12]));
    let mut new = old;
    new.0[5] = 2;
    open(agent(old, EveRules::NONE, 0), &store, 100_000).send("do talk 1").await.unwrap();
    let session = open(agent(new, EveRules::NONE, 100), &store, 100_000);
    session.send("do talk 2").await.unwrap();
    session.clear().await.unwrap();
    session.send("do talk 3").await.unwrap();

    let calls = replayed(&session, &[]).await;
    let sources =
        |call: &ReplayedCall| Vec::from_iter(call.changes.iter().map(|it| it.source.clone()));
    assert_eq!(
        calls.iter().map(sources).collect::<Vec<_>>(),
        [vec!["file5"], vec!["file5"], vec![]]
    );
    assert_eq!([&calls[0].caveats[..], &calls[2].caveats], [&[ReplayCaveat::KeptMemory][..], &[]]);
}

#[tokio::test]
async fn each_kind_of_source_can_be_left_out_alone() {
    let agent =
        agent(Files([1; 12]), EveRules::NONE, 0).skill(Skill::new("idle", "Namesake.", "Steps."));
    let agent = agent
        .tool_source("idle", "tools/idle.ts".into())
        .skill_source("guide", "skills/guide/SKILL.md".into());
    let built = agent.clone().build().unwrap();
    let session = open(agent, &Arc::default(), 100_000);
    session.send(Delivery::new("do load 1").caller(Caller::new("ann"))).await.unwrap();
    let cases: [(&str, &[&str]); 6] = [
        ("agent/file0", &["file0"]),
        ("file7", &["file7"]),
        ("file11", &["offer"]),
        ("tools/idle.ts", &["idle"]),
        ("skills/guide/SKILL.md", &["skills announcement", "guide"]),
        ("notes", &["memory notes"]),
    ];
    for (without, expected) in cases {
        let last = replayed(&session, &[without]).await.pop().unwrap();
        assert_eq!(Vec::from_iter(last.changes.iter().map(|it| &it.source)), expected);
    }
    let mut options = ReplayOptions::default();
    options.without = vec!["tools/idle.ts".into(), "file99".into()];
    assert!(options.check(&built).unwrap_err().to_string().contains("`file99`"));
}

#[tokio::test]
async fn dynamic_skills_keep_their_list_until_an_entry_of_it_is_edited() {
    let agent = |description: &str, body: &str, today: &'static str| {
        let daily = versioned("daily", 1)
            .before_each_call(async move |_| Ok(vec![Skill::new("daily", today, "Steps.")]));
        Agent::builder().skill(Skill::new("guide", description, body)).skills_from(daily)
    };
    let store = Arc::default();
    open(agent("A guide.", "Old.", "Monday"), &store, 100_000).send("do load 1").await.unwrap();

    let call =
        replayed(&open(agent("A guide.", "New.", "Friday"), &store, 100_000), &[]).await.remove(1);
    assert_eq!(
        shown(&call.edited).join("|"),
        shown(&call.stored.prompt).join("|").replace("Old.", "New.")
    );
    let call =
        replayed(&open(agent("Better.", "Old.", "Friday"), &store, 100_000), &[]).await.remove(1);
    assert!(lines(&call.edited)[0].ends_with("- daily: Friday\n- guide: Better."));
    assert_eq!(call.caveats, [ReplayCaveat::RelistedSkills("daily".into())]);
}

#[tokio::test]
async fn a_resolver_with_no_version_runs_after_a_deploy_and_the_call_says_so() {
    let agent = |today: &'static str| {
        Agent::builder().dynamic("clock", async move |_| Ok(Some(Instruction::system(today))))
    };
    let store = Arc::default();
    open(agent("Monday"), &store, 100_000).send("Hello").await.unwrap();
    assert_eq!(replayed(&open(agent("Friday"), &store, 100_000), &[]).await[0].changes, []);

    let call = replayed(&open(agent("Friday").version("2"), &store, 100_000), &[]).await.remove(0);
    assert_eq!(call.edited.system.as_str(), "Friday");
    assert_eq!(call.caveats, [ReplayCaveat::UnknownEdit("clock".into())]);
}

#[tokio::test]
async fn tools_of_two_scopes_keep_their_order() {
    let tools = Dynamic::new("tools")
        .on_session_start(async |_| Ok(offering("alpha", "First.".into())))
        .on_turn_start(async |_| Ok(offering("zeta", "Last.".into())));
    let session = open(Agent::builder().tools_from(tools), &Arc::default(), 100_000);
    session.send("Hello").await.unwrap();
    let call = replayed(&session, &[]).await.remove(0);
    assert_eq!(call.edited.digest(), call.stored.prompt.digest());
}

#[tokio::test]
async fn a_dynamic_model_that_was_removed_gives_no_options() {
    let store = Arc::new(MemoryStore::default());
    let open = |agent: AgentBuilder| {
        let runtime = Runtime::builder(agent.build().unwrap(), store.clone());
        runtime.models(async |_, _| Ok(model())).build().session("s".parse().unwrap())
    };
    let id = || model().profile().id.clone();
    let choosing = Agent::builder().dynamic_model(async move |_| {
        let mut chosen = ModelSelection::from(id());
        chosen.model_options =
            Some(json!({ "providerOptions": { "openai": { "store": true } } }).into());
        Ok(Some(chosen))
    });
    open(choosing).send("One").await.unwrap();
    let fixed =
        open(Agent::builder().settings(Settings { model: Some(id()), ..Settings::default() }));
    fixed.send("Two").await.unwrap();
    assert_eq!(replayed(&fixed, &[]).await[1].edited.options.model_options, None);
}

#[tokio::test]
async fn an_edit_that_changes_no_code_is_replayed() {
    let agent = |rules, is_deferred: bool, is_closed: bool| {
        let schema = json!({ "type": "object", "additionalProperties": !is_closed });
        let mut spec = ToolSpec::new("work", "Works.", schema);
        (spec.version, spec.deferred) = ("1".into(), is_deferred);
        let skills =
            versioned("more", 1).before_each_call(async |_| Ok(vec![Skill::new("b", "B.", "")]));
        let agent = Agent::builder().external_tool(spec).skill(Skill::new("a", "A.", ""));
        agent.skills_from(skills).settings(Settings { rules, ..Settings::default() })
    };
    for edited in [
        agent(EveRules::NONE.with(EveRule::SkillsInSystemText), false, false),
        agent(EveRules::NONE.with(EveRule::ClosedSchemas), false, true),
        agent(EveRules::NONE, true, false),
    ] {
        let (before, after) = (Arc::default(), Arc::default());
        open(agent(EveRules::NONE, false, false), &before, 100_000).send("Hello").await.unwrap();
        let live = open(edited.clone(), &after, 100_000);
        live.send("Hello").await.unwrap();
        let call = replayed(&open(edited, &before, 100_000), &[]).await.remove(0);
        assert_ne!(call.edited.digest(), call.stored.prompt.digest());
        assert_eq!(call.edited.digest(), live.past_call(1).await.unwrap().prompt.digest());
    }
}

#[tokio::test]
async fn a_diff_gives_a_start_handler_the_imported_history() {
    let agent = Agent::builder().on_session_start("count", async |ctx| {
        Ok(Some(Instruction::system(format!("{} messages", ctx.messages().len()))))
    });
    let store = Arc::default();
    let delivery = Delivery::new("Hello")
        .imported([Utterance { role: MessageRole::User, text: "Before.".into() }]);
    open(agent.clone(), &store, 100_000).send(delivery).await.unwrap();
    assert_eq!(open(agent.version("2"), &store, 100_000).diff().await.unwrap().changes, []);
}

#[tokio::test]
async fn a_replay_follows_the_rules_that_were_turned_off() {
    let agent = |rules| {
        let agent =
            Agent::builder().dynamic("plan", async |_| Ok(Some(Instruction::user("Gold."))));
        let tools =
            versioned("tools", 1).before_each_call(async |_| Ok(offering("pay", "New.".into())));
        agent
            .external_tool(spec("pay"))
            .tools_from(tools)
            .settings(Settings { rules, ..Settings::default() })
    };
    let played = async |rules, store| {
        let session = open(agent(rules), store, 100_000);
        session.send("One").await.unwrap();
        session.clear().await.unwrap();
        session.send("Two").await.unwrap();
        session
    };
    let stores = [Arc::default(), Arc::default()];
    let on = EveRules::NONE.with(EveRule::StaticToolWins).with(EveRule::RenewUserInstructions);
    played(on, &stores[0]).await;
    let live = played(EveRules::NONE, &stores[1]).await.past_call(2).await.unwrap();
    let call = replayed(&open(agent(EveRules::NONE), &stores[0], 100_000), &[]).await.remove(1);
    assert_eq!(shown(&call.edited), shown(&live.prompt));
    assert!(call.caveats.contains(&ReplayCaveat::RemadeTools("tools".into())));
}

#[tokio::test]
async fn a_dynamic_skill_that_hides_a_static_one_of_the_same_description_is_no_edit() {
    for is_deferred in [false, true] {
        let agent = |body: &str| {
            let own = versioned("own", 1)
                .before_each_call(async |_| Ok(vec![Skill::new("guide", "A guide.", "Yours.")]));
            let usual = Skill::new("guide", "A guide.", body);
            Agent::builder()
                .skill(if is_deferred { usual.deferred() } else { usual })
                .skills_from(own)
        };
        let store = Arc::default();
        open(agent("Anyone's."), &store, 100_000).send("do load 1").await.unwrap();
        for body in ["Anyone's.", "Edited."] {
            assert_eq!(replayed(&open(agent(body), &store, 100_000), &[]).await[1].changes, []);
        }
    }
}

#[tokio::test]
async fn an_edit_shows_in_a_static_skill_that_was_stored_with_a_secret_redacted() {
    let agent = |body: &str| {
        let daily = versioned("daily", 1).before_each_call(async |_| Ok(Vec::<Skill>::new()));
        Agent::builder().skill(Skill::new("guide", "A guide.", body)).skills_from(daily)
    };
    let store = Arc::default();
    let delivery = Delivery::new("do load 1").secret("workspace", "sandbox");
    open(agent("Use sandbox."), &store, 100_000).send(delivery).await.unwrap();
    for (body, changes) in [("Use sandbox.", 0), ("Avoid sandbox.", 1)] {
        assert_eq!(
            replayed(&open(agent(body), &store, 100_000), &[]).await[1].changes.len(),
            changes
        );
    }
}
