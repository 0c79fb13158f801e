// Usage: mcp-tasks.ts REVISION http URL TOKEN, or mcp-tasks.ts REVISION stdio COMMAND...
// Uses MCP tasks through the official client of each design. The server `lab` must hold `read`.
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as LegacyClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as LegacyStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as LegacyHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [revision, transport, target = "", ...rest] = process.argv.slice(2);
const info = { name: "driver", version: "1" };
const capabilities = { elicitation: { form: {} } };
const command = { command: target, args: rest };
const http = { requestInit: { headers: { authorization: `Bearer ${rest[0]}` } } };
const answer = { action: "accept", content: { name: "Ada" } } as const;
const act = (tool: string, params = {}) => ({ name: "act", arguments: { op: `lab/${tool}`, params } });

async function legacy() {
  const client = new LegacyClient(info, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, () => answer);
  await client.connect(transport === "stdio" ? new LegacyStdio(command) : new LegacyHttp(new URL(target), http));
  // From the list, the client learns that it can call these tools as tasks.
  await client.listTools();
  const { tasks } = client.experimental;

  for (const [call, expected] of [
    [act("write", { n: 1 }), { n: 1 }],
    [act("elicit", { text: "Who?" }), answer],
  ] as const) {
    const messages = await Array.fromAsync(tasks.callToolStream(call));
    const last = messages.at(-1);
    assert.ok(messages[0]?.type === "taskCreated" && last?.type === "result", JSON.stringify(messages));
    assert.deepEqual(last.result.structuredContent, expected);
  }

  const { value: created } = await tasks.callToolStream(act("read")).next();
  assert.ok(created?.type === "taskCreated");
  await tasks.cancelTask(created.task.taskId);
  const statuses = (await tasks.listTasks()).tasks.map((task) => task.status);
  assert.deepEqual(statuses, ["cancelled", "completed", "completed"]);
  await client.close();
}

async function modern() {
  const tasks = new TasksClientExtension();
  const client = new Client(info, { capabilities, extensions: [tasks], versionNegotiation: { mode: "auto" } });
  await client.connect(
    transport === "stdio"
      ? new StdioClientTransport(command)
      : new StreamableHTTPClientTransport(new URL(target), http),
  );

  for (const [call, expected] of [
    [act("write", { n: 1 }), { n: 1 }],
    [act("elicit", { text: "Who?" }), answer],
  ] as const) {
    const started = await tasks.callTool(call);
    if (started.kind === "result") {
      assert.deepEqual(started.result.structuredContent, expected);
      continue;
    }
    const ended = await tasks.waitFor(started.task.taskId, {
      async onUpdate(task) {
        if (task.status !== "input_required") return;
        const answers = Object.keys(task.inputRequests).map((key) => [key, answer]);
        await tasks.update(task.taskId, Object.fromEntries(answers));
      },
    });
    assert.ok(ended.status === "completed", JSON.stringify(ended));
    assert.deepEqual(ended.result.structuredContent, expected);
  }

  const held = await tasks.callTool(act("read"));
  assert.ok(held.kind === "task");
  await tasks.cancel(held.task.taskId);
  assert.equal((await tasks.get(held.task.taskId)).status, "cancelled");
  await client.close();
}

await (revision === "2025-11-25" ? legacy() : modern());
