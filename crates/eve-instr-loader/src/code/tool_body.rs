//! What the manifest, or a dynamic offer, keeps of a tool that an engine has described.

use eve_instr_model::ToolSpec;
use eve_instr_script::engine::requests::DescribedTool;

use crate::manifest::ToolBody;

impl ToolBody {
    pub(crate) fn described(
        module: &str,
        name: String,
        version: String,
        tool: DescribedTool,
    ) -> Self {
        let mut spec = ToolSpec::new(name, tool.description, tool.schema);
        (spec.version, spec.deferred) = (version, tool.is_deferred);
        Self {
            module: module.into(),
            spec: if tool.always_ends_turn { spec.noting_that_it_ends_turns() } else { spec },
            checks_input: tool.checks_input,
            has_approval: tool.has_approval,
            has_response: Some(tool.has_response),
            format_1_version: None,
        }
    }
}
