//! The `approval` of an `agent.ts`.

use eve_instr_model::{Approval, ApprovalPolicy, BoxError, Context, ToolCall, async_trait};

use super::{drift, script::DefinitionHandle, tool::invocation_of};
use crate::engine::requests::ReviewAnyCall;

pub(super) struct ScriptPolicy {
    pub(super) script: DefinitionHandle,
    /// Whether the build saw a policy.
    pub(super) was_set: bool,
}

#[async_trait]
impl ApprovalPolicy for ScriptPolicy {
    async fn approval(&self, call: &ToolCall, context: Context) -> Result<Approval, BoxError> {
        let request = ReviewAnyCall { call: invocation_of(call)? };
        let answer = self.script.ask(&request, context).await?;
        if answer.is_some() != self.was_set {
            let consequence =
                if self.was_set { "every call waits" } else { "the one here applies" };
            let warning = drift::warning(&self.script.module, "the approval policy", consequence);
            self.script.config.events.warn(warning);
        }
        let without_policy = if self.was_set { Approval::Ask } else { Approval::NotNeeded };
        Ok(answer.unwrap_or(without_policy))
    }

    fn is_set(&self) -> bool {
        self.was_set
    }
}
