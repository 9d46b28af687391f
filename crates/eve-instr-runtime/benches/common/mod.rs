//! A session of any length, at the first call of a turn.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use eve_instr_model::{Agent, Instruction, MessageRole, Role, Utterance};
use eve_instr_runtime::{Delivery, ModelStep, Runtime, Step};
use eve_instr_store::MemoryStore;

/// Ten functions, half in each role, beside 8 KB of static text. If `changing`, the last gives
/// other user text on every call.
pub(crate) fn agent(changing: bool) -> Agent {
    let policy = Instruction::system("Refunds are possible for 30 days. ".repeat(240));
    let mut agent = Agent::builder().instruction("policy", policy);
    for index in 0..10 {
        let role = if index < 5 { Role::System } else { Role::User };
        let (calls, step) = (Arc::new(AtomicU64::new(0)), u64::from(changing && index == 9));
        agent = agent.dynamic(format!("fact {index}"), async move |_| {
            let orders = calls.fetch_add(step, Ordering::Relaxed);
            let text =
                format!("Depot {index} is open on weekdays, and has {orders} orders to send.");
            Ok(Some(Instruction::new(role, text)))
        });
    }
    agent.build().expect("a valid agent")
}

/// The call whose prompt has `messages` messages.
pub(crate) async fn call_with(agent: Agent, messages: usize) -> ModelStep {
    /// Five functions' values, and the input.
    const ADDED: usize = 6;
    let said = |index| Utterance {
        role: if index % 2 == 0 { MessageRole::User } else { MessageRole::Assistant },
        text: format!("Order {index} left on Monday.").into(),
    };
    let runtime = Runtime::builder(agent, Arc::new(MemoryStore::default()));
    let session = runtime.context_window(u64::MAX).build().session("s".parse().expect("an id"));
    let delivery = Delivery::new("Where is mine?").imported((0..messages - ADDED).map(said));
    let Ok(Step::Model(call)) = session.begin(delivery).await else { panic!("no call was made") };
    assert_eq!(call.prompt().messages.len(), messages);
    call
}
