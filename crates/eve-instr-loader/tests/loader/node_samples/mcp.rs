//! The recipe that offers an MCP server's tools, against the official SDK's server.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use eve_instr_loader::{EngineKind, Loader};
use eve_instr_model::Part;
use eve_instr_runtime::Step;

use super::{node, sample};
use crate::{
    chat::{Chat, calling, finish},
    support::Project,
};

/// Takes a port, prints the one that it got, and serves until its input closes. It keeps sessions,
/// lists two tools to a page, and answers with the name by which a tool was called.
const SERVER: &str = r#"
    import { randomUUID } from "node:crypto";
    import { createServer } from "node:http";
    import { Server } from "@modelcontextprotocol/sdk/server/index.js";
    import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
    import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

    const text = (text) => ({ content: [{ type: "text", text }] });
    const results = {
      photo: { content: [{ type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" }] },
      broken: { ...text("The shelf is locked."), isError: true },
      count: { content: [], structuredContent: { bells: 3 } },
    };
    const names = ["files.read", "a.b", "a_b", "_own", "x".repeat(70), ...Object.keys(results)];
    const sessions = new Map();

    async function open() {
      const server = new Server({ name: "shop", version: "1.0.0" }, { capabilities: { tools: {} } });
      server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
        const start = Number(params?.cursor ?? 0);
        const tools = names.slice(start, start + 2).map((name) => ({ name, inputSchema: { type: "object" } }));
        return { tools, nextCursor: start + 2 < names.length ? String(start + 2) : undefined };
      });
      server.setRequestHandler(CallToolRequestSchema, ({ params: { name } }) => results[name] ?? text(`ran ${name}`));
      const transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
      });
      await server.connect(transport);
      return transport;
    }

    const http = createServer(async (request, response) => {
      const id = request.headers["mcp-session-id"];
      const transport = id ? sessions.get(id) : await open();
      if (transport) await transport.handleRequest(request, response);
      else response.writeHead(404).end();
    }).listen(Number(process.argv[1]), "127.0.0.1", () => console.log(String(http.address().port)));
    process.stdin.on("end", process.exit).resume();
"#;

struct Server {
    process: Child,
    port: String,
}

impl Server {
    fn start(port: &str) -> Self {
        let mut command = node(SERVER);
        let mut process =
            command.arg(port).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, port }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the server's input first.
        _ = self.process.wait();
    }
}

fn shop() -> (Server, Project, Loader) {
    let (server, project) = (Server::start("0"), sample("agent/tools/mcp.ts"));
    let url = format!("http://127.0.0.1:{}/", server.port);
    let loader = project.loader().environment([("MCP_URL", url)]);
    (server, project, loader)
}

#[tokio::test]
#[ignore = "needs Node and `npm install`"]
async fn the_tools_of_every_page_are_offered() {
    let (_server, _project, loader) = shop();
    let chat = Chat::new(&loader);
    let tools = chat.prompt("s", "Hi.").await.tools;
    assert_eq!(tools.specs().iter().filter(|tool| tool.source.is_some()).count(), 8);
    assert_eq!(chat.call("s", "count", "{}").await, r#"{"bells":3}"#);
}

#[tokio::test]
#[ignore = "needs Node and `npm install`"]
async fn a_name_that_models_refuse_is_changed_and_still_reaches_its_own_tool() {
    let (_server, _project, loader) = shop();
    let chat = Chat::new(&loader);
    let tools = chat.prompt("s", "Hi.").await.tools;
    let offered =
        |name: &str| &tools.specs().iter().find(|tool| tool.description == name).unwrap().name;
    assert_eq!([offered("files.read"), offered("a_b")], ["files_read", "a_b"]);
    for name in ["files.read", "a.b", "a_b", "_own", &"x".repeat(70)] {
        assert_eq!(chat.call("s", offered(name), "{}").await, format!("ran {name}"));
    }
}

#[tokio::test]
#[ignore = "needs Node and `npm install`"]
async fn an_image_reaches_the_model_as_a_file() {
    let (_server, _project, loader) = shop();
    let step = Chat::new(&loader).begin("s", "Go.").await.unwrap();
    let Step::Tools(tools) = calling(step, &[("photo", "{}")]).await else { panic!("no call") };
    let prompt = finish(tools.run().await.unwrap()).await;
    let parts = &prompt.messages.iter().next_back().unwrap().parts;
    let [Part::ToolResult { output, .. }] = &parts[..] else { panic!("{parts:?}") };
    assert_eq!((&*output.text, output.attachments[0].base64()), ("", "iVBORw0KGgo="));
}

#[tokio::test]
#[ignore = "needs Node and `npm install`"]
async fn an_error_is_stored_as_an_error() {
    let (_server, _project, loader) = shop();
    let result = Chat::new(&loader).call("s", "broken", "{}").await;
    assert!(result.starts_with("error: ") && result.contains("The shelf is locked."), "{result}");
}

#[tokio::test]
#[ignore = "needs Node and `npm install`"]
async fn the_first_call_after_the_server_restarts_succeeds() {
    let (mut server, _project, loader) = shop();
    let chat = Chat::new(&loader);
    // The old session calls a tool first, and the new one lists the tools first.
    for session in ["old", "old", "new"] {
        assert_eq!(chat.call(session, "a_b", "{}").await, "ran a_b");
        let port = server.port.clone();
        drop(server);
        server = Server::start(&port);
    }
}

#[tokio::test]
#[ignore = "needs Node and `npm install`"]
async fn the_built_in_engine_refuses_the_recipe_at_once() {
    let (_server, _project, loader) = shop();
    let refusal = Chat::new(&loader.engine(EngineKind::Builtin)).system("s", "Hi.").await;
    assert!(refusal.ends_with("is not supported by eve-instr; try `--engine node`"), "{refusal}");
}
