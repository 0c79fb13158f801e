// Usage: driver.ts REVISION http URL TOKEN, or driver.ts REVISION stdio COMMAND...
// Uses the gateway through the official TypeScript client. `driver.py` takes the same steps.
import assert from "node:assert/strict";
import { Client, type ElicitResult, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [revision, transport, target = "", ...rest] = process.argv.slice(2);

const client = new Client(
  { name: "driver", version: "1" },
  {
    capabilities: { elicitation: { form: {} } },
    versionNegotiation: { mode: revision === "2025-11-25" ? "legacy" : "auto" },
  },
);
const questions: string[] = [];
let answer: ElicitResult = { action: "accept", content: { name: "Ada" } };
client.setRequestHandler("elicitation/create", ({ params }) => {
  questions.push(params.message);
  return answer;
});

async function succeeds(verb: string, args: Record<string, unknown>): Promise<string> {
  const result = await client.callTool({ name: verb, arguments: args });
  assert.ok(!result.isError, JSON.stringify(result));
  return JSON.stringify(result.content);
}

async function refusal(verb: string, args: Record<string, unknown>): Promise<string> {
  const result = await client.callTool({ name: verb, arguments: args });
  assert.ok(result.isError, JSON.stringify(result));
  return (result.structuredContent as { error: { code: string } }).error.code;
}

await client.connect(
  transport === "stdio"
    ? new StdioClientTransport({ command: target, args: rest })
    : new StreamableHTTPClientTransport(new URL(target), { authProvider: { token: async () => rest[0] } }),
);
assert.equal(client.getNegotiatedProtocolVersion(), revision);

const { tools } = await client.listTools();
assert.deepEqual(
  tools.slice(0, 6).map((tool) => tool.name),
  ["find", "ask", "why", "write", "act", "manage"],
);

assert.match(await succeeds("ask", { op: "everything/echo", params: { message: "marco" } }), /marco/);
assert.match(await succeeds("find", { intent: "echo" }), /everything\/echo/);
assert.match(await succeeds("ask", { op: "files/read_text_file", params: { path: "note.txt" } }), /polo/);
const entities = [{ name: "Arbora", entityType: "gateway", observations: [] }];
await succeeds("act", { op: "memory/create_entities", params: { entities } });
assert.match(await succeeds("ask", { op: "memory/read_graph" }), /Arbora/);
assert.equal(await refusal("ask", { op: "lab/write" }), "VERB_MISMATCH");

const steps: number[] = [];
const operation = { op: "everything/trigger-long-running-operation", params: { duration: 0.6, steps: 3 } };
await client.callTool(
  { name: "act", arguments: operation },
  { onprogress: (step) => steps.push(step.progress) },
);
// The client may drop a step that arrives together with the result.
assert.deepEqual(steps.slice(0, 2), [1, 2]);

assert.match(await succeeds("act", { op: "lab/elicit", params: { text: "Who?" } }), /Ada/);
assert.deepEqual(questions, ["[lab] Who?"]);

if (transport === "stdio") {
  answer = { action: "decline" };
  await refusal("act", { op: "lab/destroy", params: { approved: false } });
  answer = { action: "accept", content: {} };
  await succeeds("act", { op: "lab/destroy", params: { approved: true } });
  assert.equal(questions.length, 3);
} else {
  assert.equal(await refusal("act", { op: "lab/destroy" }), "STEP_UP_REQUIRED");
  assert.equal(questions.length, 1);
}
await client.close();
