// Usage: tasks.ts BINDING VERSION URL TOKEN WEBHOOK
// Uses the host through the official JavaScript client of A2A. `tasks.py` takes the same steps.
import assert from "node:assert/strict";
import {
  type Artifact,
  ListTasksRequest,
  SendMessageRequest,
  type Task,
  TaskPushNotificationConfig,
  TaskState,
  verifyAgentCardSignature,
} from "@a2a-js/sdk";
import {
  ClientFactory,
  createAuthenticatingFetchWithRetry,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";

const [binding, version, url = "", token, webhook] = process.argv.slice(2);
const tenant = "";

const card = await new DefaultAgentCardResolver().resolve(url);
const { keys } = (await (await fetch(`${url}/.well-known/jwks.json`)).json()) as { keys: { kid: string }[] };
const verify = verifyAgentCardSignature(async (kid) => keys.find((key) => key.kid === kid)!);
await verify(card);
await assert.rejects(verify({ ...card, description: `${card.description}!` }), /No valid signatures/);

const fetchImpl = createAuthenticatingFetchWithRetry(fetch, {
  headers: async () => ({ authorization: `Bearer ${token}` }),
  shouldRetryWithHeaders: async () => undefined,
});
const options = { fetchImpl, legacyCompat: { enabled: true } };
const transports = [new JsonRpcTransportFactory(options), new RestTransportFactory(options)];
const supportedInterfaces = card.supportedInterfaces.filter(
  (it) => it.protocolBinding === binding && it.protocolVersion === version,
);
const client = await new ClientFactory({ transports }).createFromAgentCard({ ...card, supportedInterfaces });
assert.deepEqual([client.transport.protocolName, client.protocolVersion], [binding, version]);

const [agent] = (await client.getAgentCard()).capabilities?.extensions[0]?.params?.agents ?? [];
const listed = await new ClientFactory({ transports }).createFromUrl(agent.url);
assert.equal((await listed.getAgentCard()).supportedInterfaces[0]?.url, `${url}/a2a/agents/${agent.name}`);

const request = (part: object) =>
  SendMessageRequest.fromJSON({ message: { messageId: "m1", role: "ROLE_USER", parts: [part] } });
const call = async (op: string, params: object) =>
  (await client.sendMessage(request({ data: { op, params } }))) as Task;
const text = (artifact?: Artifact) => artifact?.parts.map((part) => part.content?.value).join("");

const written = await call("lab/write", { text: "marco" });
assert.equal(written.status?.state, TaskState.TASK_STATE_COMPLETED);
assert.deepEqual(written.artifacts[0]?.parts[0]?.content?.value.result.structuredContent, { text: "marco" });

const stream = client.sendMessageStream(request({ text: "hello" }));
const events = await Array.fromAsync(stream, (event) => event.payload);
const [opening, closing] = [events[0], events.at(-1)];
assert.ok(opening?.$case === "task" && closing?.$case === "statusUpdate");
assert.equal(closing.value.status?.state, TaskState.TASK_STATE_COMPLETED);
const deltas = events.map((event) => (event?.$case === "artifactUpdate" ? text(event.value.artifact) : ""));
assert.equal(deltas.join(""), "You said: hello");

const answered = await client.getTask({ tenant, id: opening.value.id });
assert.equal(text(answered.artifacts.at(-1)), "You said: hello");
assert.equal(answered.history[0]?.parts[0]?.content?.value, "hello");
assert.deepEqual((await client.getTask({ tenant, id: answered.id, historyLength: 0 })).history, []);

const waiting = await call("lab/destroy", {});
const taskId = waiting.id;
assert.ok(waiting.status?.message?.parts.some((part) => part.content?.value.pending_call?.plan_ref));
for (const id of ["kept", "dropped"]) {
  const authentication = { scheme: "Bearer", credentials: "key" };
  const config = TaskPushNotificationConfig.fromJSON({ taskId, id, url: `${webhook}/${id}`, authentication });
  await client.createTaskPushNotificationConfig(config);
}
const dropped = await client.getTaskPushNotificationConfig({ tenant, taskId, id: "dropped" });
assert.deepEqual([dropped.taskId, dropped.url], [taskId, `${webhook}/dropped`]);
await client.deleteTaskPushNotificationConfig({ tenant, taskId, id: "dropped" });
const left = await client.listTaskPushNotificationConfig({ tenant, taskId, pageSize: 0, pageToken: "" });
assert.deepEqual(
  left.configs.map((config) => config.id),
  ["kept"],
);

const cancel = (id: string) => client.cancelTask({ tenant, id, metadata: undefined });
const states = [];
for await (const { payload } of client.resubscribeTask({ tenant, id: taskId })) {
  assert.ok(payload?.$case === "task" || payload?.$case === "statusUpdate");
  states.push(payload.value.status?.state);
  if (payload.$case === "task") {
    assert.equal((await cancel(taskId)).status?.state, TaskState.TASK_STATE_CANCELED);
  }
}
assert.deepEqual(states, [TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_CANCELED]);

await assert.rejects(client.getTask({ tenant, id: "absent" }), { name: /TaskNotFoundError/ });
await assert.rejects(cancel(written.id), { name: /TaskNotCancelableError/ });
// The client cannot list in version 0.3.
if (version === "1.0") {
  const first = await client.listTasks(ListTasksRequest.fromJSON({ pageSize: 2 }));
  const rest = await client.listTasks(ListTasksRequest.fromJSON({ pageToken: first.nextPageToken }));
  assert.deepEqual([first.totalSize, first.tasks.map((task) => task.id)], [3, [taskId, answered.id]]);
  assert.deepEqual([rest.tasks.map((task) => task.id), rest.nextPageToken], [[written.id], ""]);
}
