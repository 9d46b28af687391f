//! Runs a loaded agent's turns, with the test in the model's place.

use std::sync::Arc;

use eve_instr_loader::Loader;
use eve_instr_model::{Agent, Part, ToolCall};
use eve_instr_runtime::{Delivery, Error, Outcome, Prompt, Reply, Runtime, RuntimeBuilder, Step};
use eve_instr_store::MemoryStore;

/// A module whose default export is `defineDynamic(source)`, which starts on line 2.
pub(crate) fn dynamic(source: &str) -> String {
    format!(
        "import {{ defineDynamic }} from 'eve/instructions';\nexport default defineDynamic({source});"
    )
}

#[derive(Clone)]
pub(crate) struct Chat(pub(crate) Runtime);

impl Chat {
    pub(crate) fn new(loader: &Loader) -> Self {
        Self::with(loader.load().unwrap().agent().unwrap(), |runtime| runtime)
    }

    pub(crate) fn with(agent: Agent, set_up: impl Fn(RuntimeBuilder) -> RuntimeBuilder) -> Self {
        Self(set_up(Runtime::builder(agent, Arc::new(MemoryStore::default()))).build())
    }

    pub(crate) async fn begin(
        &self,
        session: &str,
        input: impl Into<Delivery>,
    ) -> Result<Step, Error> {
        self.0.session(session.parse().unwrap()).begin(input).await
    }

    /// Runs a turn of one call, and gives its system text or its failure.
    pub(crate) async fn system(&self, session: &str, input: impl Into<Delivery>) -> String {
        match self.begin(session, input).await {
            Ok(step) => finish(step).await.system.as_str().into(),
            Err(Error::Resolver { name, cause }) => format!("{name} failed: {cause}"),
            Err(late @ Error::ResolverTimedOut { .. }) => late.to_string(),
            Err(other) => panic!("{other:?}"),
        }
    }

    /// Runs a turn of one call, and gives its prompt.
    pub(crate) async fn prompt(&self, session: &str, input: impl Into<Delivery>) -> Prompt {
        finish(self.begin(session, input).await.unwrap()).await
    }

    /// Runs a turn in which the model calls a tool, and gives what it is told, or `parked`.
    pub(crate) async fn call(&self, session: &str, tool: &str, arguments: &str) -> String {
        let step = self.begin(session, "Go.").await.unwrap();
        tool_result(calling(step, &[(tool, arguments)]).await).await
    }
}

/// Answers the model call that `step` is with `calls`, each a tool's name and its arguments.
pub(crate) async fn calling(step: Step, calls: &[(&str, &str)]) -> Step {
    let Step::Model(step) = step else { panic!("the turn did not come to a model call") };
    let parts = calls.iter().zip(1..).map(|(&(name, arguments), number)| {
        let id = format!("call-{number}");
        Part::ToolCall(ToolCall { id, name: name.into(), arguments: arguments.into() })
    });
    step.reply(Reply { parts: parts.collect(), ..Reply::default() }).await.unwrap()
}

/// Runs the calls that `step` has, if any, and ends the turn.
pub(crate) async fn tool_result(step: Step) -> String {
    let step = match step {
        Step::Done(Outcome::Parked(_)) => return "parked".into(),
        Step::Tools(tools) => tools.run().await.unwrap(),
        step => step,
    };
    let prompt = finish(step).await;
    let mut parts = prompt.messages.iter().rev().flat_map(|message| &message.parts);
    let result = parts.find_map(|part| match part {
        Part::ToolResult { output, .. } if output.is_error => {
            Some(format!("error: {}", output.text))
        }
        Part::ToolResult { output, .. } => Some(output.text.to_string()),
        _ => None,
    });
    result.unwrap()
}

/// Answers the model call that `step` is, and gives its prompt.
pub(crate) async fn finish(step: Step) -> Prompt {
    let Step::Model(step) = step else { panic!("the turn did not come to a model call") };
    let prompt = step.prompt().clone();
    assert!(matches!(step.reply(Reply::text("Done.")).await, Ok(Step::Done(_))));
    prompt
}
