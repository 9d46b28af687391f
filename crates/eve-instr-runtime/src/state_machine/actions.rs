//! The actions that the test takes on a session, and the weighted strategies that generate them.

use eve_instr_model::{Role, Scope};
use proptest::{collection::vec, option, prelude::*, sample::select};

#[derive(Debug, Clone)]
pub(super) enum TestAction {
    /// There are few ids, so many deliveries are redeliveries.
    Deliver {
        id: Option<u8>,
        moves: Vec<StepChoice>,
    },
    /// `approve` answers the first call that is waiting.
    Resume {
        approve: Option<bool>,
        moves: Vec<StepChoice>,
    },
    Deploy(u8),
    Clear,
    Compact,
    /// The process restarts, with nothing in memory.
    Reopen,
    /// Another process takes over, with a stale cache of the session.
    Switch,
}

/// How to take the turn's next step, whether model or tools. A turn that runs out of `moves` crashes.
#[derive(Debug, Clone)]
pub(super) struct StepChoice {
    pub(super) model: ModelBehavior,
    pub(super) tools: ToolBehavior,
    pub(super) inputs: ResolverInputs,
}

#[derive(Debug, Clone)]
pub(super) enum ModelBehavior {
    Reply,
    Call(Vec<&'static str>),
    Fail,
    Overflow,
    Cancel,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum ToolBehavior {
    Run,
    /// Results arrive in reverse call order, some while earlier results are being committed.
    RunInReverse,
    CrashAfterOneResult,
    /// The agent's tools run and update state, but only the first gets to finish.
    CrashWhileRunning,
    Delegate,
    Cancel,
}

/// The values that the agent's resolvers and the summariser read when they next run.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ResolverInputs {
    pub(super) function: Option<(Role, u8)>,
    pub(super) turn: Option<Role>,
    pub(super) memo_key: u8,
    pub(super) skill: Option<u8>,
    /// The scope of the memory, and the value of its one record.
    pub(super) memory: Option<(u8, u8)>,
    pub(super) failing: Option<Scope>,
    pub(super) summarizer_fails: bool,
}

pub(super) fn action() -> impl Strategy<Value = TestAction> {
    prop_oneof![
        10 => (option::weighted(0.7, 0..6u8), moves())
            .prop_map(|(id, moves)| TestAction::Deliver { id, moves }),
        5 => (option::weighted(0.8, any::<bool>()), moves())
            .prop_map(|(approve, moves)| TestAction::Resume { approve, moves }),
        2 => (0..3u8).prop_map(TestAction::Deploy),
        1 => Just(TestAction::Clear),
        2 => Just(TestAction::Compact),
        1 => Just(TestAction::Reopen),
        2 => Just(TestAction::Switch),
    ]
}

pub(super) fn inputs() -> impl Strategy<Value = ResolverInputs> {
    let role = || select(&[Role::User, Role::User, Role::System]);
    (
        option::weighted(0.8, (role(), 0..2u8)),
        option::of(role()),
        0..2u8,
        option::weighted(0.7, 0..2u8),
        option::weighted(0.8, (select(&[0, 0, 0, 1]), 0..2u8)),
        option::weighted(0.12, select(&[Scope::Session, Scope::Turn, Scope::Function])),
        proptest::bool::weighted(0.15),
    )
        .prop_map(|(function, turn, memo_key, skill, memory, failing, summarizer_fails)| {
            ResolverInputs { function, turn, memo_key, skill, memory, failing, summarizer_fails }
        })
}

fn moves() -> impl Strategy<Value = Vec<StepChoice>> {
    let model = prop_oneof![
        5 => Just(ModelBehavior::Reply),
        5 => vec(select(&["free", "free", "guarded", "even", "missing"]), 1..4).prop_map(ModelBehavior::Call),
        2 => Just(ModelBehavior::Fail),
        1 => Just(ModelBehavior::Overflow),
        1 => Just(ModelBehavior::Cancel),
    ];
    let tools = prop_oneof![
        4 => Just(ToolBehavior::Run),
        3 => Just(ToolBehavior::RunInReverse),
        2 => Just(ToolBehavior::CrashAfterOneResult),
        2 => Just(ToolBehavior::CrashWhileRunning),
        1 => Just(ToolBehavior::Delegate),
        1 => Just(ToolBehavior::Cancel),
    ];
    let one = (model, tools, inputs());
    vec(one.prop_map(|(model, tools, inputs)| StepChoice { model, tools, inputs }), 0..6)
}
