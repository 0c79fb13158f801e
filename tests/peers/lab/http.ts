// Streamable HTTP.
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { acceptPost, eventStream } from "./connection.ts";
import { settings } from "./folder.ts";
import { Legacy } from "./legacy.ts";
import { Modern, VERSION } from "./modern.ts";
import { type Channel, encode, type Message } from "./rpc.ts";
import type { Session } from "./session.ts";

const sessions = new Map<string, Legacy>();
const sessionless = Legacy.stateless();
const sessionKey = (id: unknown) => `${settings().epoch}/${id}`;

function json(response: ServerResponse, status: number, message: Message): void {
  response.writeHead(status, { "content-type": "application/json" }).end(encode(message));
}

/** Ends the response with the answer. As JSON, that is all that it carries. */
function channelFor(request: Message, response: ServerResponse): Channel {
  const streams = settings().transport === "http" || request.method === "subscriptions/listen";
  const stream = streams ? eventStream(response) : undefined;
  return {
    send(message) {
      if (response.destroyed) return;
      stream?.send(message);
      if (message.method) return;
      if (stream) response.end();
      else json(response, 200, message);
    },
    cut: () => response.destroy(),
  };
}

function deliver(session: Session, message: Message, response: ServerResponse): void {
  const isRequest = message.method !== undefined && message.id !== undefined;
  if (!isRequest) response.writeHead(202).end();
  void session.receive(message, isRequest ? channelFor(message, response) : { send() {}, cut() {} });
}

function modern({ headers }: IncomingMessage, message: Message, response: ServerResponse): void {
  const { id, method, params } = message;
  const named = ["tools/call", "prompts/get", "resources/read"].includes(method ?? "");
  if (
    headers["mcp-protocol-version"] !== VERSION ||
    headers["mcp-method"] !== method ||
    (named && headers["mcp-name"] !== (params?.name ?? params?.uri))
  ) {
    return json(response, 400, { id, error: { code: -32020, message: "the headers differ from the body" } });
  }
  const session = new Modern();
  response.on("close", () => session.cancel(id));
  deliver(session, message, response);
}

function legacyWithSessions(
  request: IncomingMessage,
  message: Message | undefined,
  response: ServerResponse,
) {
  let id = request.headers["mcp-session-id"];
  if (id === undefined && message?.method === "initialize") {
    id = crypto.randomUUID();
    sessions.set(sessionKey(id), new Legacy());
    response.setHeader("mcp-session-id", id);
  }
  const session = sessions.get(sessionKey(id));
  if (!session)
    return json(response, id ? 404 : 400, { error: { code: -32000, message: "no such session" } });
  if (message) return deliver(session, message, response);
  if (request.method === "GET") return session.attach(eventStream(response));
  sessions.delete(sessionKey(id));
  response.end();
}

export const streamable: RequestListener = async (request, response) => {
  const { era, transport } = settings();
  const message = request.method === "POST" ? await acceptPost(request) : undefined;
  if (era === "legacy" && transport === "http") legacyWithSessions(request, message, response);
  else if (!message) response.writeHead(405).end();
  else if (era === "modern") modern(request, message, response);
  else deliver(message.method === "initialize" ? new Legacy() : sessionless, message, response);
};
