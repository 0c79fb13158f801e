// Revision 2025-11-25, with exactly one handshake before anything else.
import { cacheable, capabilities, serverInfo, uncached } from "./catalog.ts";
import { journal } from "./folder.ts";
import { type Channel, failure, type Fields, type Message } from "./rpc.ts";
import { Session } from "./session.ts";

export class Legacy extends Session {
  #client?: Fields;
  #standing?: Channel;
  #asked = 0;
  readonly #questions = new Map<Message["id"], (answer: Message) => void>();
  readonly #subscribed = new Set<string>();

  /** A session that needs no handshake, for HTTP without sessions. */
  static stateless(): Legacy {
    const session = new Legacy();
    session.#client = {};
    return session;
  }

  /** Sets the channel for messages that belong to no request. */
  attach(channel: Channel): void {
    this.#standing = channel;
    journal("listening");
  }

  protected override take(message: Message): void {
    this.#questions.get(message.id)?.(message);
  }

  protected async respond({ method = "", params = {} }: Message, channel: Channel): Promise<Fields> {
    if (method === "initialize") {
      if (this.#client) throw failure(-32600, "initialized already");
      this.#client = params.capabilities;
      return { protocolVersion: "2025-11-25", capabilities, serverInfo };
    }
    if (!this.#client) throw failure(-32601, "initialize comes first");
    switch (method) {
      case "ping":
      case "logging/setLevel":
        return {};
      case "resources/subscribe":
        this.#subscribed.add(params.uri);
        journal("subscribed", { name: params.uri });
        return {};
      case "resources/unsubscribe":
        this.#subscribed.delete(params.uri);
        return {};
      case "tools/call":
        return this.callTool(params, channel, {
          ask: (kind, question) => this.#ask(kind, question, channel),
          log: (entry) => channel.send({ method: "notifications/message", params: entry }),
          announce: (change, about) => {
            if (!about?.uri || this.#subscribed.has(about.uri))
              this.#standing?.send({ method: change, params: about });
          },
        });
    }
    const handler = cacheable[method] ?? uncached[method];
    if (!handler) throw failure(-32601, `no method is named ${method}`);
    return handler(params);
  }

  async #ask(method: string, params: Fields, channel: Channel): Promise<Fields> {
    if (!this.#client?.[method.split("/")[0]!]) throw failure(-32603, `the client does not offer ${method}`);
    const id = this.#asked++;
    const { promise, resolve } = Promise.withResolvers<Message>();
    this.#questions.set(id, resolve);
    channel.send({ id, method, params });
    const { result, error } = await promise;
    if (!result) throw failure(-32603, "the question was refused", error);
    return result;
  }
}
