// Serves an agent to the users of several tenants, and streams the model's words as JSON Lines.
// The arguments go to eve-instr:
//
//   npm install
//   EVE_INSTR_BINARY=$(which eve-instr) node server.js -C ../support --model echo
//   curl -N localhost:3000 -H 'x-tenant: north' -H 'x-user: c-17' -d 'Where is my order?'

import { createServer } from "node:http";

import { Client } from "eve-instr";

/** @import { IncomingMessage, ServerResponse } from "node:http" */

const TEXT_LIMIT = 1 << 20;
const agent = new Client({ args: process.argv.slice(2) });

/**
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 */
async function serve(request, response) {
  // These headers stand in for your own sign-in. Never let a user choose a tenant or a caller.
  const { "x-tenant": tenant, "x-user": user } = request.headers;
  if (typeof tenant !== "string" || typeof user !== "string") return response.writeHead(401);

  let text = "";
  for await (const piece of request.setEncoding("utf8").iterator({ destroyOnReturn: false })) {
    text += piece;
    if (text.length > TEXT_LIMIT) return response.writeHead(413);
  }

  const turn = agent.send({ tenant, session: user, caller: user, channel: "http", text });
  response.writeHead(200, { "content-type": "application/jsonl" });
  for await (const event of turn) {
    // Other events and fields are not for the user: a tool's result may hold a skill's text or an error.
    if (event.type === "text" || event.type === "reply") {
      response.write(`${JSON.stringify({ type: event.type, text: event.text })}\n`);
    } else if (event.type === "parked") {
      response.write(`${JSON.stringify({ type: event.type })}\n`);
    }
  }
}

const server = createServer((request, response) => {
  // A connection that is kept alive would hold up the shutdown.
  response.setHeader("connection", "close");
  serve(request, response)
    .catch((error) => {
      // An error's message is for the log, and not for the user.
      console.error(error);
      response.write(`${JSON.stringify({ type: "error" })}\n`);
    })
    .finally(() => response.end());
});

server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () => console.log(JSON.stringify(server.address())));

// The server takes no more connections, running turns finish, and then eve-instr ends.
process.once("SIGTERM", () => server.close(() => void agent.close()));
