//! Building agents in code.

use std::sync::Arc;

use eve_instr_model::{
    Agent, AgentBuilder, AgentError, DefinitionKind, Dynamic, Instruction, Resolver, ResolverFn,
    Scope, Skill, limits::INSTRUCTION_BYTES, memory::MemorySlot,
};

fn base() -> AgentBuilder {
    let plans = Arc::new(vec!["gold"]);
    Agent::builder()
        .instruction("policy", Instruction::system("Be brief."))
        .dynamic("plan", async move |ctx| Ok(ctx.caller().map(|_| Instruction::user(plans[0]))))
        .on_turn_start("echo", |ctx| async move { Ok(Some(Instruction::user(ctx.input()))) })
}

#[test]
fn a_name_that_is_taken_is_replaced_in_place() {
    let changed = base().build().unwrap().to_builder();
    let agent = changed.dynamic("policy", async |_| Ok(None)).without("plan").build().unwrap();
    let names: Vec<_> = agent.definitions().iter().map(|d| d.source.as_str()).collect();
    assert_eq!(names, ["policy", "echo"]);
}

#[test]
fn a_path_removes_only_the_part_that_it_defines() {
    let tea = base().skill(Skill::new("tea", "Brew tea.", "Boil water."));
    let tea = tea.skill_source("tea", "skills/tea/SKILL.md".into());
    for path in ["skills/tea/SKILL.md", "./Agent/skills/tea/SKILL.md", "agent/skills/tea/"] {
        assert!(tea.clone().without(path).build().unwrap().skills().is_empty(), "{path}");
    }
    for path in ["agents/skills/tea/SKILL.md", "skills/tea.md", "skills/tea/notes.md"] {
        assert!(tea.clone().without(path).build().is_err(), "{path}");
    }
    let both = tea.dynamic_skills("skills/tea.ts", async |_| Ok(Vec::new()));
    let agent = both.without("skills/tea.ts").build().unwrap();
    assert_eq!((agent.skills().len(), agent.dynamic_skills().len()), (1, 0));
}

#[test]
fn the_deployment_follows_content_and_version() {
    let id = |builder: AgentBuilder| builder.build().unwrap().deployment();
    assert_eq!(id(base()), id(base()));
    let source = || "a.ts".into();
    assert_eq!(id(base()), id(base().tool_source("a", source()).skill_source("a", source())));
    assert_ne!(id(base()), id(base().version("2")));
    assert_ne!(id(base()), id(base().instruction("policy", Instruction::user("Be brief."))));
    assert_ne!(id(base()), id(base().skill(Skill::new("tea", "Brew tea.", "Boil water."))));
}

fn never_run<T: Default + Send + 'static>() -> Dynamic<T> {
    fn erased<T: 'static>(resolver: impl ResolverFn<T>) -> Arc<dyn Resolver<T>> {
        Arc::new(resolver)
    }
    Dynamic::new("idle").at(Scope::Static, erased(async |_| Ok(T::default())))
}

#[test]
fn mistakes_are_refused() {
    let error = |builder: AgentBuilder| builder.build().unwrap_err();
    assert_eq!(error(base().without("plna")), AgentError::Unknown("plna".into()));
    let shared = base().dynamic_skills("plan", async |_| Ok(Vec::new()));
    assert_eq!(error(shared), AgentError::SharedName("plan".into()));
    for skills in [
        Dynamic::new("more").on_session_start(async |_| Ok(Vec::new())),
        Dynamic::new("more").on_turn_start(async |_| Ok(Vec::new())),
    ] {
        assert_eq!(error(base().skills_from(skills)), AgentError::SkillScope("more".into()));
    }
    for builder in [
        base().instructions_from(never_run()),
        base().skills_from(never_run()),
        base().tools_from(never_run()),
        base().model_from(never_run()),
    ] {
        assert_eq!(error(builder), AgentError::StaticResolver("idle".into()));
    }
    let bytes = INSTRUCTION_BYTES + 1;
    let huge = base().instruction("huge", Instruction::user("x".repeat(bytes)));
    assert_eq!(error(huge), AgentError::TooLarge { name: "huge".into(), bytes });
    for name in ["", "gift wrap", "-a", "eve__skill", "é", &"a".repeat(65)] {
        let expected = AgentError::IllegalName { kind: "skill", name: name.into() };
        assert_eq!(error(base().skill(Skill::new(name, "", ""))), expected);
    }
}

#[test]
fn handlers_under_one_name_add_up_and_replace_those_of_a_built_agent() {
    use eve_instr_model::Scope;

    let scopes = |agent: &Agent| {
        let [definition] = agent.definitions() else { panic!("not one definition") };
        let DefinitionKind::Dynamic(dynamic) = &definition.kind else { panic!("not dynamic") };
        [Scope::Session, Scope::Turn].map(|scope| dynamic.resolver(scope).is_some())
    };
    let both = Agent::builder()
        .on_session_start("brief", async |_| Ok(None))
        .on_turn_start("brief", async |_| Ok(None))
        .build()
        .unwrap();
    assert_eq!(scopes(&both), [true, true]);
    let replaced = both.to_builder().on_turn_start("brief", async |_| Ok(None)).build().unwrap();
    assert_eq!(scopes(&replaced), [false, true]);
}

#[test]
fn a_slot_and_its_tool_may_both_have_two_underscores() {
    assert!(MemorySlot::is_tool_of("a__b", "a__b__save"));
    assert!(MemorySlot::is_tool_of("notes", "notes__x__y"));
    assert!(!MemorySlot::is_tool_of("note", "notes__save"));
}

#[test]
fn a_memory_slot_must_leave_its_tools_legal_names() {
    use eve_instr_model::memory::{FileMemory, MemorySlot};

    for (name, builds) in [("eve", false), (&"n".repeat(50), false), (&"n".repeat(49), true)] {
        let slot = MemorySlot::per_caller(name, FileMemory::default());
        assert_eq!(Agent::builder().memory(slot).build().is_ok(), builds, "{name}");
    }
}
