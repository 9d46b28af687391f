//! Random long sessions on small windows, with servers and summarisers that cannot be relied on.

use std::sync::Arc;

use eve_instr_model::{Agent, FnTool, Instruction, ModelProfile, Origin, Skill, Usage};
use eve_instr_runtime::{Error, FailureKind, ModelError, Prompt, Reply, Session};
use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Model, calls, history, in_memory, session, spec, words};

const WHOLE_SUMMARY: &str = "A whole summary.";

/// A server with a window of its own, which answers the summariser too.
struct Server {
    random: Rng,
    limit: u64,
    /// Its tokens for a hundred of ours.
    rate: u64,
    states_limit: bool,
    /// What it reports for a hundred of its tokens.
    reported: u64,
    is_reliable: bool,
    steps_left: u32,
    prompts: Vec<Prompt>,
}

impl Server {
    fn answer(&mut self, prompt: &Prompt) -> Result<Reply, ModelError> {
        self.prompts.push(prompt.clone());
        let tokens = prompt.tokens() * self.rate / 100;
        if tokens > self.limit || (!self.is_reliable && self.random.u8(..20) == 0) {
            return Err(ModelError::overflow("too long", self.states_limit.then_some(self.limit)));
        }
        let reply = if prompt.tools.specs().is_empty() { self.summary()? } else { self.step() };
        Ok(Reply {
            usage: Some(Usage { input: tokens * self.reported / 100, ..Usage::default() }),
            ..reply
        })
    }

    fn summary(&mut self) -> Result<Reply, ModelError> {
        match self.random.u8(..8) {
            0 if !self.is_reliable => Err(ModelError::new(FailureKind::Other, "down")),
            1 if !self.is_reliable => Ok(Reply::text(" ")),
            2 | 3 if !self.is_reliable => {
                Ok(Reply { truncated: true, ..Reply::text("Half a summ") })
            }
            _ => Ok(Reply::text(WHOLE_SUMMARY)),
        }
    }

    fn step(&mut self) -> Reply {
        let Some(left) = self.steps_left.checked_sub(1) else {
            return Reply::text(words(self.random.usize(1..300)));
        };
        self.steps_left = left;
        let sizes: Vec<_> = (0..self.random.u8(1..5))
            .map(|_| json!({ "n": size(&mut self.random) }).to_string())
            .collect();
        let mut requests: Vec<_> = sizes.iter().map(|size| ("read", &**size)).collect();
        if self.random.u8(..6) == 0 {
            requests.push(("eve__skill", r#"{"name":"count"}"#));
        }
        calls(&requests)
    }
}

fn size(random: &mut Rng) -> usize {
    let most = random.choice([30, 30, 500, 500, 3000, 20_000]).unwrap();
    random.usize(1..most)
}

/// Whatever is gone from the conversation's start has a whole summary in its place.
async fn check_history(session: &Session, before: &[String]) {
    let messages = session.view().await.unwrap().prompt.messages;
    let summaries: Vec<_> =
        messages.iter().filter(|message| message.origin == Origin::Summary).collect();
    assert!(summaries.iter().all(|summary| summary.text().contains(WHOLE_SUMMARY)));
    let now = history(session).await;
    let is_kept = |line: &String| line.starts_with("tool: ") || now.contains(line);
    assert!(!summaries.is_empty() || before.iter().all(is_kept), "history was lost");
}

async fn live(seed: u64) -> [usize; 3] {
    let mut random = Rng::with_seed(seed);
    let limit = random.choice([4000, 6000, 16_000]).unwrap();
    let server = Arc::new(Mutex::new(Server {
        random: random.fork(),
        limit,
        rate: random.u64(70..=150),
        states_limit: random.bool(),
        reported: random.choice([0, 1, 60, 100, 100, 100, 150, 5000]).unwrap(),
        is_reliable: true,
        steps_left: 0,
        prompts: Vec::new(),
    }));
    let read = FnTool::new(spec("read"), async |input: Value, _| {
        Ok(words(input["n"].as_u64().unwrap_or(0) as usize))
    });
    let agent = Agent::builder()
        .instruction("policy", Instruction::system(words(random.usize(1..600))))
        .instruction("seed", Instruction::user(words(50)))
        .skill(Skill::new("count", "Counts.", words(size(&mut random))))
        .tool(read);
    let answering = server.clone();
    let model = Model::with_profile(ModelProfile::new("own"), move |prompt| {
        answering.lock().answer(prompt)
    });
    let window = random.choice([limit, limit, 2 * limit, 128_000]).unwrap();
    let session = session(
        in_memory(agent).model(model).context_window(window).restore_context(random.bool()),
    );

    let (mut before, mut refused) = (Vec::new(), 0);
    for turn in 0..8 {
        (server.lock().is_reliable, server.lock().steps_left) = (random.bool(), random.u32(..5));
        match session.send(format!("Turn {turn}. {}", words(size(&mut random)))).await {
            Ok(_) | Err(Error::Model(ModelError { kind: FailureKind::Overflow, .. })) => {}
            Err(Error::DoesNotFit(_)) => refused += 1,
            Err(other) => panic!("seed {seed}: {other}"),
        }
        check_history(&session, &before).await;
        if random.bool() {
            (server.lock().is_reliable, server.lock().steps_left) = (true, 0);
            let reply = session.send("Are you there?").await;
            assert!(reply.is_ok(), "seed {seed}, turn {turn}: {reply:?}");
        }
        before = history(&session).await;
    }

    let prompts = std::mem::take(&mut server.lock().prompts);
    let calls = session.explain().await.unwrap();
    assert_eq!(prompts.len(), calls.len());
    for (number, prompt) in (1..).zip(prompts) {
        assert!(
            session.past_call(number).await.unwrap().prompt == prompt,
            "seed {seed}, call {number}"
        );
    }
    let summaries = calls.iter().filter(|call| call.is_summary);
    [refused, summaries.clone().count(), summaries.filter(|call| call.failure.is_some()).count()]
}

#[tokio::test]
async fn a_short_message_always_gets_a_reply_and_only_whole_summaries_replace_history() {
    let mut met = [0; 3];
    for seed in 0..40 {
        met.iter_mut().zip(live(seed).await).for_each(|(total, count)| *total += count);
    }
    assert!(met.iter().all(|count| *count > 10), "refusals, summaries and failed ones: {met:?}");
}
