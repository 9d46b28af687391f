//! A wrapper that offers a dynamic tool under another spec.

use std::sync::Arc;

use async_trait::async_trait;
use eve_instr_model::{
    ApprovalPolicy, BoxError, Context, Decision, Permission, Source, Tool, ToolCall, ToolOutput,
    ToolSpec, Tools,
};

struct RelabelledTool {
    spec: ToolSpec,
    tool: Arc<dyn Tool>,
}

pub(super) fn relabelled(tool: Arc<dyn Tool>, spec: ToolSpec) -> Arc<dyn Tool> {
    Arc::new(RelabelledTool { spec, tool })
}

/// Marks each of `tools` as offered by `source`. They are sorted by name, so that a
/// resolver that lists the same tools in another order keeps the cached prefix. Tools that are marked
/// already come from a stored prompt, and keep its order.
pub(super) fn offered_by(source: &Source, mut tools: Tools) -> Tools {
    if tools.iter().any(|tool| tool.spec().source.is_none()) {
        tools.sort_by(|left, right| left.spec().name.cmp(&right.spec().name));
    }
    let label = |tool: Arc<dyn Tool>| {
        let spec = ToolSpec { source: Some(source.clone()), ..tool.spec().clone() };
        relabelled(tool, spec)
    };
    tools.into_iter().map(label).collect()
}

#[async_trait]
#[warn(clippy::missing_trait_methods)]
impl Tool for RelabelledTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn checks_input(&self) -> bool {
        self.tool.checks_input()
    }

    fn has_valid_schema(&self) -> bool {
        self.tool.has_valid_schema()
    }

    fn is_same_as(&self, offered: &ToolSpec) -> bool {
        if self.spec.is_same_tool_as(self.tool.spec()) {
            self.tool.is_same_as(offered)
        } else {
            // The tool would not recognize a memory's name for it, or a spec that the session pinned.
            self.spec.is_same_tool_as(offered)
        }
    }

    fn is_lost(&self) -> bool {
        self.tool.is_lost()
    }

    fn policy(&self) -> Option<&dyn ApprovalPolicy> {
        self.tool.policy()
    }

    async fn parsed(
        &self,
        call: &ToolCall,
        ctx: Context,
    ) -> Result<Result<ToolCall, String>, BoxError> {
        self.tool.parsed(call, ctx).await
    }

    async fn response(
        &self,
        call: &ToolCall,
        decision: &Decision,
        ctx: Context,
    ) -> Result<Permission, BoxError> {
        self.tool.response(call, decision, ctx).await
    }

    async fn call(&self, call: &ToolCall, ctx: Context) -> Result<ToolOutput, BoxError> {
        self.tool.call(call, ctx).await
    }
}
