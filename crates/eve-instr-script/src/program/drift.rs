//! Compares a definition as it runs with what the build recorded.
//!
//! A module is evaluated in the build and again where it runs. The two results differ if the module
//! reads something that differs, such as a variable that only production sets.

use eve_instr_model::{Approval, JsonText, Scope, Settings};
use eve_instr_schema::edit_subschemas;
use serde_json::Value;

use crate::{
    definitions::{MemoryParts, SessionSettings, ToolBody},
    diagnostic::Diagnostic,
    engine::requests::{DescribedSettings, DescribedTool, StaticOrDynamic},
};

/// The keywords of JSON Schema that do not affect validation.
const ANNOTATIONS: [&str; 5] = ["$comment", "$schema", "description", "examples", "title"];

const AS_BUILT: &str = "the model sees the build's";
const AS_HERE: &str = "the one here applies";

/// The warning that `what` in `module` differs between the build and run time.
pub(super) fn warning(module: &str, what: &str, consequence: &str) -> Diagnostic {
    let message = format!("{what} is not the same here as in the build, so {consequence}");
    // `notAsBuilt` in js/definitions.js repeats this fix, which is too short to merit a host call.
    Diagnostic::new(module, message)
        .fix("build again, with the variables and files that it has here")
}

/// The warning for a policy that could ask in the build (`was_set`) and is missing here, or that may ask
/// only here. `never()` is not missing: it is the author's answer for this place.
pub(super) fn policy_warning(
    module: &str,
    was_set: bool,
    is_missing: bool,
    may_ask: bool,
) -> Option<Diagnostic> {
    let (differs, consequence) =
        if was_set { (is_missing, "every call waits") } else { (may_ask, AS_HERE) };
    differs.then(|| warning(module, "the approval policy", consequence))
}

/// The verdict on a call that meets no policy at run time.
pub(super) fn without_policy(was_set: bool) -> Approval {
    if was_set { Approval::Ask } else { Approval::NotNeeded }
}

/// A static tool as it is defined at run time, and how it differs from the build's record.
#[derive(Default)]
pub(super) struct ToolDriftReport {
    pub(super) has_approval: bool,
    pub(super) has_response: bool,
    /// A difference for which calls must be refused.
    pub(super) conflict: Option<Diagnostic>,
    /// The differences that stop no call.
    pub(super) warnings: Vec<Diagnostic>,
}

impl ToolDriftReport {
    pub(super) fn compare(built: &ToolBody, current: Option<DescribedTool>) -> Self {
        let conflict = |what| Some(warning(&built.module, what, "its calls are refused"));
        let Some(current) = current else {
            return Self { conflict: conflict("the kind of definition"), ..Self::default() };
        };
        let has_response = current.has_response;
        let now = current.into_body(&built.module, String::new(), String::new());
        let (schema, built_schema) = (&now.spec.input_schema, &built.spec.input_schema);
        // A schema that cannot be converted here still validates each input itself.
        let has_other_schema = schema.as_str() != "null" && schema != built_schema;
        // The runtime applies a plain schema's defaults to the input, so compare `default` for such schemas.
        let rules = |schema| constraints(schema, !built.checks_input);
        let conflict = if built.has_response == Some(true) && !has_response {
            conflict("the response policy")
        } else if now.checks_input != built.checks_input
            || has_other_schema && rules(schema) != rules(built_schema)
        {
            conflict("the input schema")
        } else {
            None
        };
        let policy =
            policy_warning(&built.module, built.may_ask(), !now.has_approval, now.may_ask());
        let differences = [
            (has_response && built.has_response == Some(false), "the response policy", AS_HERE),
            (has_other_schema && conflict.is_none(), "the text of the input schema", AS_BUILT),
            (now.spec.description != built.spec.description, "the description", AS_BUILT),
            (now.spec.deferred != built.spec.deferred, "`deferred`", AS_BUILT),
        ];
        let warnings = (differences.into_iter())
            .filter(|(differs, ..)| *differs)
            .map(|(_, what, consequence)| warning(&built.module, what, consequence));
        Self {
            has_approval: now.has_approval,
            has_response,
            conflict,
            warnings: policy.into_iter().chain(warnings).collect(),
        }
    }
}

/// `schema` without its annotations.
fn constraints(schema: &JsonText, keeps_defaults: bool) -> Option<Value> {
    let mut root = serde_json::from_str(schema.as_str()).ok()?;
    edit_subschemas(&mut root, &|keywords| {
        keywords.retain(|keyword, _| {
            !ANNOTATIONS.contains(&&**keyword) && (keeps_defaults || keyword != "default")
        });
    });
    Some(root)
}

/// What the build recorded of a definition that is not a static tool.
pub(super) enum BuiltDefinition {
    Instruction(Vec<Scope>),
    Tools(Vec<Scope>),
    Memory(MemoryParts),
    Settings(Box<Settings>, SessionSettings),
}

/// Whether `current` has the `built` scopes.
pub(super) fn has_scopes<T>(current: Option<&StaticOrDynamic<T>>, built: &[Scope]) -> bool {
    matches!(current, Some(StaticOrDynamic::Dynamic(scopes)) if scopes == built)
}

/// Whether `current` matches the built settings. Settings that come from `package.json` are not compared.
pub(super) fn has_settings(
    current: &DescribedSettings,
    built: &Settings,
    in_sessions: &SessionSettings,
) -> bool {
    let of_agent_file = |it: &Settings| {
        let compaction = (it.compaction_percent, it.compaction_model.clone());
        let model = (it.model.clone(), it.reasoning.clone(), it.model_options.clone());
        (model, it.context_window, compaction)
    };
    of_agent_file(&current.settings) == of_agent_file(built)
        && (&current.model_scopes, current.limits)
            == (&in_sessions.model_scopes, in_sessions.limits)
}
