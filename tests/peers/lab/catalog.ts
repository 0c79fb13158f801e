// The methods that read the same in both eras: listings, one prompt, one resource and one template.
import { settings } from "./folder.ts";
import { failure, type Fields } from "./rpc.ts";
import { definitions } from "./tools.ts";

function listTools({ cursor }: Fields): Fields {
  const { pageSize = Infinity, failFrom = Infinity } = settings();
  const all = definitions();
  const start = Number(cursor ?? 0);
  if (start >= failFrom) throw failure(-32603, "this page cannot be read");
  const end = start + pageSize;
  return { tools: all.slice(start, end), nextCursor: end < all.length ? String(end) : undefined };
}

function readResource({ uri }: Fields): Fields {
  if (!/^lab:\/\/(note|items\/\w+)$/.test(uri)) {
    throw failure(settings().era === "modern" ? -32602 : -32002, "no such resource", { uri });
  }
  return { contents: [{ uri, text: `contents of ${uri}` }] };
}

/** The methods whose modern results carry cache hints. */
export const cacheable: Record<string, (params: Fields) => Fields> = {
  "tools/list": listTools,
  "prompts/list": () => ({ prompts: [{ name: "greet", arguments: [{ name: "who", required: true }] }] }),
  "resources/list": () => ({ resources: [{ name: "note", uri: "lab://note" }] }),
  "resources/templates/list": () => ({
    resourceTemplates: [{ name: "item", uriTemplate: "lab://items/{id}" }],
  }),
  "resources/read": readResource,
};

export const uncached: typeof cacheable = {
  "prompts/get": (params) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${params.arguments.who}` } }],
  }),
  "completion/complete": ({ argument }) => ({
    completion: { values: ["ada", "alan", "grace"].filter((name) => name.startsWith(argument.value)) },
  }),
};

export const capabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  logging: {},
  completions: {},
};

export const serverInfo = { name: "lab", version: "1" };
