// The benchmark's peer: an A2A agent on the official SDK that echoes each message as a task of four events.
// It does the least that the SDK allows: tasks in memory, no web framework, no token check, no log and no stream.
import { AgentCard, type TaskStatus, TaskState } from "@a2a-js/sdk";
import {
  AgentEvent,
  type AgentExecutor,
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  ServerCallContext,
} from "@a2a-js/sdk/server";
import { listen } from "./listen.ts";

const status = (state: TaskState): TaskStatus => ({ state, message: undefined, timestamp: new Date().toISOString() });

const echo: AgentExecutor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const metadata = undefined;
    const update = (state: TaskState) => AgentEvent.statusUpdate({ taskId, contextId, status: status(state), metadata });
    const task = { id: taskId, contextId, artifacts: [], history: [userMessage], metadata };
    const { parts } = userMessage;
    const artifact = { artifactId: "result", name: "", description: "", parts, extensions: [], metadata };
    bus.publish(AgentEvent.task({ ...task, status: status(TaskState.TASK_STATE_SUBMITTED) }));
    bus.publish(update(TaskState.TASK_STATE_WORKING));
    bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, artifact, append: false, lastChunk: true, metadata }));
    bus.publish(update(TaskState.TASK_STATE_COMPLETED));
    bus.finished();
  },
  async cancelTask() {},
};

const card = AgentCard.fromJSON({ name: "echo", capabilities: {} });
const transport = new JsonRpcTransportHandler(new DefaultRequestHandler(card, new InMemoryTaskStore(), echo));

listen((request, response) => {
  let body = "";
  request.setEncoding("utf8").on("data", (chunk) => (body += chunk));
  request.on("end", async () => {
    const reply = await transport.handle(body, new ServerCallContext({ requestedVersion: "1.0" }));
    response.setHeader("content-type", "application/json").end(JSON.stringify(reply));
  });
});
