// Revision 2026-07-28, with no handshake and no fallback to one.
import { cacheable, capabilities, serverInfo, uncached } from "./catalog.ts";
import { journal } from "./folder.ts";
import { Answer, type Channel, failure, type Fields, type Message } from "./rpc.ts";
import { Session } from "./session.ts";

export const VERSION = "2026-07-28";
const META = "io.modelcontextprotocol/";
const HINTS = { ttlMs: 0, cacheScope: "private" };
const STATE = "lab-state";

/** The open `subscriptions/listen` requests of the whole process. */
const listeners = new Set<{
  session: Modern;
  id: Message["id"];
  filter: Fields;
  send(message: Message): void;
}>();

function announce(method: string, params?: Fields): void {
  const list = method.split("/")[1];
  for (const { filter, send } of listeners) {
    const wanted = params?.uri
      ? filter.resourceSubscriptions?.includes(params.uri)
      : filter[`${list}ListChanged`];
    if (wanted) send({ method, params });
  }
}

async function ask(request: Fields, method: string, params: Fields): Promise<Fields> {
  const capability = method.split("/")[0]!;
  if (!request._meta[`${META}clientCapabilities`][capability]) {
    throw failure(-32021, `the client does not offer ${method}`, {
      requiredCapabilities: { [capability]: {} },
    });
  }
  if (request.requestState === STATE && request.inputResponses?.question)
    return request.inputResponses.question;
  const inputRequests = { question: { method, params } };
  throw new Answer({ result: { resultType: "input_required", inputRequests, requestState: STATE } });
}

export class Modern extends Session {
  override cancel(id: Message["id"]): void {
    super.cancel(id);
    for (const listener of listeners)
      if (listener.session === this && listener.id === id) listeners.delete(listener);
  }

  protected async respond({ id, method = "", params = {} }: Message, channel: Channel) {
    const meta = params._meta ?? {};
    if (meta[`${META}protocolVersion`] !== VERSION || !meta[`${META}clientCapabilities`]) {
      throw failure(-32602, "_meta needs the protocol version and the client's capabilities");
    }
    const complete = (result: Fields) => ({
      resultType: "complete",
      ...result,
      _meta: { [`${META}serverInfo`]: serverInfo, ...result._meta },
    });
    switch (method) {
      case "server/discover":
        return complete({ supportedVersions: [VERSION], capabilities, ...HINTS });
      case "subscriptions/listen":
        this.#listen(id, params.notifications, channel);
        return undefined;
      case "tools/call":
        return this.callTool(params, channel, {
          ask: (kind, question) => ask(params, kind, question),
          log: (entry) =>
            meta[`${META}logLevel`] && channel.send({ method: "notifications/message", params: entry }),
          announce,
        }).then(complete);
    }
    if (cacheable[method]) return complete({ ...cacheable[method](params), ...HINTS });
    if (uncached[method]) return complete(uncached[method](params));
    throw failure(-32601, `no method is named ${method}`);
  }

  #listen(id: Message["id"], filter: Fields, channel: Channel): void {
    const send = ({ method, params }: Message) =>
      channel.send({ method, params: { ...params, _meta: { [`${META}subscriptionId`]: id } } });
    send({ method: "notifications/subscriptions/acknowledged", params: { notifications: filter } });
    listeners.add({ session: this, id, filter, send });
    if (filter.toolsListChanged) journal("listening");
    for (const name of filter.resourceSubscriptions ?? []) journal("subscribed", { name });
  }
}
