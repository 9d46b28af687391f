//! One turn of 500 tool steps, with results of 500 tokens on a window of 32,000: how often room is
//! made, and what that costs a provider's cache. It counts tokens, and times nothing.

use std::sync::Arc;

use eve_instr_model::{
    Agent, BoxError, FnTool, Instruction, ModelProfile, Part, ToolCall, ToolSpec, Usage,
    estimate_tokens,
};
use eve_instr_runtime::{Model, Prompt, Reply, Runtime, Step, providers::Scripted};
use eve_instr_store::MemoryStore;
use serde_json::{Value, json};

const STEPS: usize = 500;
const RESULT_TOKENS: u64 = 500;
const WINDOW: u64 = 32_000;
const TASK: &str = "Count the stock in every depot, and report the parts that are short.";

/// This many tokens of prose.
fn prose(tokens: u64) -> String {
    let sentence = "The north depot has enough brake pads for the week. ";
    sentence.repeat(tokens.div_ceil(estimate_tokens(sentence)) as usize)
}

/// The tokens of `prompt` that `previous` also began with.
fn shared_tokens(previous: &Prompt, prompt: &Prompt) -> u64 {
    let is_shared = |count: &usize| previous.digest_before(*count) == prompt.digest_before(*count);
    let Some(count) = (0..=previous.messages.len()).take_while(is_shared).last() else { return 0 };
    prompt.system.tokens() + prompt.tools.tokens() + prompt.messages.tokens_before(count)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    let spec = ToolSpec::new("count", "Counts one depot.", json!({ "type": "object" }));
    let count = FnTool::new(spec, async |_: Value, _| Ok(prose(RESULT_TOKENS)));
    let agent =
        Agent::builder().instruction("policy", Instruction::system(prose(1000))).tool(count);
    let summarizer = Arc::new(Scripted::from_fn(|_| Ok(Reply::text(prose(600)))));
    let runtime = Runtime::builder(agent.build()?, Arc::new(MemoryStore::default()));
    let runtime = runtime
        .model(Model::from(ModelProfile::new("stepped")).summarizer(summarizer.clone()))
        .context_window(WINDOW)
        .max_steps(u32::MAX);

    let mut prompts = Vec::new();
    let mut step = runtime.build().session("s".parse()?).begin(TASK).await?;
    loop {
        step = match step {
            Step::Model(call) => {
                let usage = Some(Usage { input: call.prompt().tokens(), ..Usage::default() });
                let (id, arguments) = (
                    format!("call_{}", prompts.len()),
                    format!(r#"{{"depot":{}}}"#, prompts.len()),
                );
                let part = match prompts.len() {
                    STEPS => Part::Text("Nothing is short.".into()),
                    _ => Part::ToolCall(ToolCall { id, name: "count".into(), arguments }),
                };
                prompts.push(call.prompt().clone());
                call.reply(Reply { parts: vec![part], usage, ..Reply::default() }).await?
            }
            Step::Tools(calls) => calls.run().await?,
            Step::Done(_) => break,
        };
    }

    // A summary call extends nothing, and counts against the share.
    let summaries = summarizer.prompts();
    let sizes = || prompts.iter().chain(&summaries).map(Prompt::tokens);
    let shared = || prompts.windows(2).map(|pair| shared_tokens(&pair[0], &pair[1]));
    let share = shared().sum::<u64>() as f64 / sizes().sum::<u64>() as f64;
    let breaks =
        shared().zip(&prompts).filter(|(shared, before)| *shared < before.tokens()).count();
    let largest = sizes().max().unwrap_or_default();
    println!(
        "{} summary calls, and {breaks} breaks of the prefix in {STEPS} steps",
        summaries.len()
    );
    println!("{:.1}% of prompt tokens extend the previous request", share * 100.0);
    println!("the largest request has {largest} of {WINDOW} tokens");

    assert!(share >= 0.9 && largest <= WINDOW);
    assert!(
        prompts.iter().all(|prompt| prompt.messages.iter().any(|message| message.text() == TASK))
    );
    Ok(())
}
