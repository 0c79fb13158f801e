// The standard tools. Every call of any tool journals one effect before it does anything else.
import { settings } from "./folder.ts";
import { failure, type Fields } from "./rpc.ts";

export interface Call {
  arguments: Fields;
  progress(params: Fields): void;
  log(params: Fields): void;
  ask(method: string, params: Fields): Promise<Fields>;
  announce(method: string, params?: Fields): void;
  cut(): void;
}

type Run = (call: Call) => Fields | Promise<Fields>;

const READ = { readOnlyHint: true };
const WRITE = { readOnlyHint: false, destructiveHint: false };
const DESTRUCTIVE = { readOnlyHint: false, destructiveHint: true };

const data = (value: Fields) => ({
  content: [{ type: "text", text: JSON.stringify(value) }],
  structuredContent: value,
});
const echo: Run = (call) => data(call.arguments);
const echoAfter =
  (act: (call: Call) => void): Run =>
  (call) => {
    act(call);
    return echo(call);
  };

let kept: unknown = null;

const standard: Record<string, [annotations: Fields, description: string, run: Run]> = {
  read: [READ, "Echoes its arguments", echo],
  write: [WRITE, "Records its arguments", echo],
  destroy: [DESTRUCTIVE, "Stands for a loss that cannot be undone", echo],
  set: [WRITE, "Keeps `value` in this process", echoAfter((call) => (kept = call.arguments.value))],
  get: [READ, "Gives the kept value", () => data({ value: kept })],
  env: [READ, "Gives the variables of this process", () => data(process.env)],
  verbatim: [READ, "Answers with its arguments as the whole result", (call) => call.arguments],
  large: [
    READ,
    "Answers with `bytes` of text",
    (call) => ({ content: [{ type: "text", text: "x".repeat(call.arguments.bytes) }] }),
  ],
  fail: [READ, "Answers with a JSON-RPC error", () => Promise.reject(failure(-31999, "broken", { part: 7 }))],
  cut: [WRITE, "Drops the connection after its effect", echoAfter((call) => call.cut())],
  progress: [
    READ,
    "Reports three steps, each with `text`",
    echoAfter((call) => {
      for (const progress of [1, 2, 3]) call.progress({ progress, total: 3, message: call.arguments.text });
    }),
  ],
  log: [READ, "Logs `text`", echoAfter((call) => call.log({ level: "warning", data: call.arguments.text }))],
  announce: [
    READ,
    "Sends the change notification `method`, with `params`, to whoever listens",
    echoAfter((call) => call.announce(call.arguments.method, call.arguments.params)),
  ],
  elicit: [
    WRITE,
    "Puts `text` to the user, and gives the answer",
    async (call) => {
      const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
      return data(await call.ask("elicitation/create", { message: call.arguments.text, requestedSchema }));
    },
  ],
  sample: [
    READ,
    "Puts `text` to the client's model, and gives the answer",
    async (call) => {
      const messages = [{ role: "user", content: { type: "text", text: call.arguments.text } }];
      return data(await call.ask("sampling/createMessage", { messages, maxTokens: 16 }));
    },
  ],
};

export function definitions(): Fields[] {
  const { bare, tools = [] } = settings();
  const base = Object.entries(bare ? {} : standard)
    .filter(([name]) => !tools.some((tool) => tool.name === name))
    .map(([name, [annotations, description]]) => ({ name, description, annotations }));
  return [...base, ...tools].map((tool) => ({ inputSchema: { type: "object" }, ...tool }));
}

export const run = (name: string, call: Call) => (standard[name]?.[2] ?? echo)(call);
