//! A tool whose code is a module.

use std::sync::OnceLock;

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use eve_instr_model::{
    Approval, BoxError, Context, JsonText, Tool, ToolCall, ToolSpec, async_trait,
    manifest::ToolBody,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::program::Script;

/// A compiled JSON Schema.
pub(super) struct InputSchema(Schemas, SchemaIndex);

impl InputSchema {
    pub(super) fn compile(schema: &JsonText) -> Result<Self, String> {
        const NAME: &str = "urn:input";
        let schema: Value = serde_json::from_str(schema.as_str()).map_err(|e| e.to_string())?;
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        // A manifest is self-contained, so `$ref` may not reach for a file.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        // The draft that the AI SDK assumes. A schema can name another in `$schema`.
        compiler.set_default_draft(boon::Draft::V7);
        let describe = |error| one_line(&format!("{error:#}"));
        compiler.add_resource(NAME, schema).map_err(describe)?;
        let index = compiler.compile(NAME, &mut schemas).map_err(describe)?;
        Ok(Self(schemas, index))
    }

    fn check(&self, input: &Value) -> Result<(), String> {
        self.0.validate(input, self.1).map_err(|error| {
            let causes: Vec<_> = error.causes.iter().map(ToString::to_string).collect();
            one_line(&causes.join("; "))
        })
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(super) struct ScriptTool {
    script: Script,
    body: ToolBody,
    schema: OnceLock<Result<InputSchema, String>>,
}

/// What `js/tools.js` says of a call.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Run,
    Ask,
    AskOnce,
    Deny(String),
}

impl ScriptTool {
    pub(super) fn new(script: Script, body: ToolBody) -> Self {
        Self { script, body, schema: OnceLock::new() }
    }

    /// The call as `js/tools.js` takes it, if its input is JSON and fits a plain schema.
    fn request(&self, call: &ToolCall) -> Result<String, String> {
        let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        let invalid = |why: String| format!("invalid input: {why}");
        let input: Value = serde_json::from_str(arguments).map_err(|e| invalid(e.to_string()))?;
        if !self.body.checks_input {
            let schema =
                self.schema.get_or_init(|| InputSchema::compile(&self.spec().input_schema));
            schema.as_ref()?.check(&input).map_err(invalid)?;
        }
        let (id, name) = (json!(call.id), json!(self.spec().name));
        Ok(format!(r#"{{"callId":{id},"toolName":{name},"input":{arguments}}}"#))
    }
}

#[async_trait]
impl Tool for ScriptTool {
    fn spec(&self) -> &ToolSpec {
        &self.body.spec
    }

    async fn approval(&self, call: &ToolCall, context: Context) -> Result<Approval, BoxError> {
        if !self.body.has_approval {
            return Ok(Approval::NotNeeded);
        }
        let verdict = match self.request(call) {
            Ok(request) => self.script.call("approve", request, context).await?,
            // Nobody is asked about a call that cannot run.
            Err(why) => Verdict::Deny(why),
        };
        Ok(match verdict {
            Verdict::Run => Approval::NotNeeded,
            Verdict::Ask => Approval::Ask,
            Verdict::AskOnce => Approval::AskOnce,
            Verdict::Deny(reason) => Approval::Denied(reason),
        })
    }

    async fn call(&self, call: &ToolCall, context: Context) -> Result<String, BoxError> {
        let request = self.request(call)?;
        let result: Result<String, String> = self.script.call("execute", request, context).await?;
        Ok(result?)
    }
}
