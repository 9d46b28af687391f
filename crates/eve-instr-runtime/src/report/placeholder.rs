//! Placeholders for an agent's code, in an agent that is only compared or replayed.

use std::{future::ready, sync::Arc};

use eve_instr_model::{BoxError, Context, Dynamic, FnTool, Scope, Source, ToolSpec};
use serde::de::IgnoredAny;

/// A dynamic definition that returns a fixed value for each scope in `values`.
pub(super) fn constant<T: Clone + Send + Sync + 'static>(
    source: &Source,
    values: impl IntoIterator<Item = (Scope, T)>,
) -> Dynamic<T> {
    values.into_iter().fold(Dynamic::new(source.clone()), |definition, (scope, value)| {
        definition.at(scope, Arc::new(move |_: Context| ready(Ok::<_, BoxError>(value.clone()))))
    })
}

/// A tool that is offered as `spec`, and never called.
pub(super) fn placeholder_tool(spec: ToolSpec) -> FnTool<IgnoredAny> {
    FnTool::new(spec, async |_, _| Ok(()))
}
