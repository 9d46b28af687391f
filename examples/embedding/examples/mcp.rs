//! Tools from an MCP server, through rmcp.
//!
//! `cargo run -p eve-instr-examples --example mcp`

use std::sync::Arc;

use anyhow::Result;
use eve_instr_model::{Agent, AgentBuilder, FnTool, ToolOutput, ToolSpec};
use eve_instr_runtime::{Runtime, providers::Scripted};
use eve_instr_store::MemoryStore;
use rmcp::{
    ErrorData, Peer, RoleClient, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, JsonObject,
        ListToolsResult, PaginatedRequestParams, Tool,
    },
    service::RequestContext,
};
use serde_json::{Value, json};

async fn with_mcp_tools(
    mut agent: AgentBuilder,
    server: &Peer<RoleClient>,
) -> Result<AgentBuilder> {
    for tool in server.list_all_tools().await? {
        let (name, server) = (tool.name.replace('.', "_"), server.clone());
        let spec =
            ToolSpec::new(name, tool.description.unwrap_or_default(), json!(tool.input_schema));
        agent = agent.tool(FnTool::new(spec, async move |input: JsonObject, _| {
            let result = server
                .call_tool(CallToolRequestParams::new(tool.name).with_arguments(input))
                .await?;
            let text: String =
                result.content.iter().filter_map(|it| Some(&*it.as_text()?.text)).collect();
            Ok(if result.is_error == Some(true) {
                ToolOutput::error(text)
            } else {
                ToolOutput::ok(text)
            })
        }));
    }
    Ok(agent)
}

/// Stands for a server in another process.
struct Weather;

impl ServerHandler for Weather {
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = JsonObject::from_iter([("type".into(), Value::from("object"))]);
        Ok(ListToolsResult::with_all_items(vec![Tool::new(
            "weather.today",
            "The weather.",
            schema,
        )]))
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(CallToolResult::success(vec![ContentBlock::text("light rain")]).into())
    }
}

/// Returns what the model was told of the weather.
async fn ask() -> Result<String> {
    let (ours, theirs) = tokio::io::duplex(4096);
    tokio::spawn(async { anyhow::Ok(Weather.serve(theirs).await?.waiting().await?) });
    let client = ().serve(ours).await?;
    let agent = with_mcp_tools(Agent::builder(), &client).await?.build()?;
    let model = Scripted::new().call("weather_today", json!({})).text("Take a coat.");
    let runtime = Runtime::builder(agent, Arc::new(MemoryStore::default())).model(Arc::new(model));
    let session = runtime.build().session("walk".parse()?);
    session.send("Do I need a coat?").await?;
    let history = session.view().await?.prompt.messages;
    Ok(history.get(2).map(|result| result.text().into()).unwrap_or_default())
}

#[tokio::main]
async fn main() -> Result<()> {
    println!("The server said: {}", ask().await?);
    Ok(())
}

#[tokio::test]
async fn the_servers_tool_is_offered_and_run() -> Result<()> {
    assert_eq!(ask().await?, "light rain");
    Ok(())
}
