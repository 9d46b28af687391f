//! The actions that the test takes on a session, and the weighted strategies that generate them.

use eve_instr_model::{Role, Scope};
use proptest::{collection::vec, option, prelude::*, sample::select};

#[derive(Debug, Clone)]
pub(super) enum Action {
    /// Ids are few, so many of these are redeliveries.
    Deliver {
        id: Option<u8>,
        moves: Vec<Move>,
    },
    /// `approve` answers the first call that is waiting.
    Resume {
        approve: Option<bool>,
        moves: Vec<Move>,
    },
    Deploy(u8),
    Clear,
    Compact,
    /// The process is replaced by one with nothing in memory.
    Reopen,
    /// Another process takes over, whose memory of the session is out of date.
    Switch,
}

/// How to take the turn's next step, whichever kind it is. A turn out of moves crashes.
#[derive(Debug, Clone)]
pub(super) struct Move {
    pub(super) model: ModelMove,
    pub(super) tools: ToolMove,
    pub(super) inputs: ResolverInputs,
}

#[derive(Debug, Clone)]
pub(super) enum ModelMove {
    Reply,
    Call(Vec<&'static str>),
    Fail,
    Overflow,
    Cancel,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum ToolMove {
    Run,
    /// The results come last call first, while earlier ones are being committed.
    RunInReverse,
    CrashAfterOneResult,
    /// The agent's tools run and update state, but only the first gets to finish.
    CrashWhileRunning,
    Delegate,
    Cancel,
}

/// What the agent's resolvers and the summariser find when they next run.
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

pub(super) fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        10 => (option::weighted(0.7, 0..6u8), moves())
            .prop_map(|(id, moves)| Action::Deliver { id, moves }),
        5 => (option::weighted(0.8, any::<bool>()), moves())
            .prop_map(|(approve, moves)| Action::Resume { approve, moves }),
        2 => (0..3u8).prop_map(Action::Deploy),
        1 => Just(Action::Clear),
        2 => Just(Action::Compact),
        1 => Just(Action::Reopen),
        2 => Just(Action::Switch),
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

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let model = prop_oneof![
        5 => Just(ModelMove::Reply),
        5 => vec(select(&["free", "free", "guarded", "even", "missing"]), 1..4).prop_map(ModelMove::Call),
        2 => Just(ModelMove::Fail),
        1 => Just(ModelMove::Overflow),
        1 => Just(ModelMove::Cancel),
    ];
    let tools = prop_oneof![
        4 => Just(ToolMove::Run),
        3 => Just(ToolMove::RunInReverse),
        2 => Just(ToolMove::CrashAfterOneResult),
        2 => Just(ToolMove::CrashWhileRunning),
        1 => Just(ToolMove::Delegate),
        1 => Just(ToolMove::Cancel),
    ];
    let one = (model, tools, inputs());
    vec(one.prop_map(|(model, tools, inputs)| Move { model, tools, inputs }), 0..6)
}
