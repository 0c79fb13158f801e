// What one connection does in either era: journal, dispatch, hold, cancel.
import { setTimeout as sleep } from "node:timers/promises";
import { journal, settings } from "./folder.ts";
import { Answer, type Channel, failure, type Fields, type Message } from "./rpc.ts";
import { type Call, definitions, run } from "./tools.ts";

const held = (name: string) => settings().hold?.some((entry) => entry === name || entry === "*");

export abstract class Session {
  /** The method or tool name of each request that has no answer yet. */
  readonly #running = new Map<Message["id"], string>();

  /** The result of a request, or nothing if it stays open. */
  protected abstract respond(request: Message, channel: Channel): Promise<Fields | undefined>;

  /** Takes a notification, or the answer to a question. */
  protected take(_message: Message): void {}

  async receive(message: Message, channel: Channel): Promise<void> {
    const { id, method, params } = message;
    if (method === "notifications/cancelled") return this.cancel(params?.requestId);
    if (id === undefined || method === undefined) return this.take(message);

    const name = method === "tools/call" ? params?.name : method;
    this.#running.set(id, name);
    let answer: Message;
    try {
      answer = { result: await this.respond(message, channel) };
    } catch (thrown) {
      if (!(thrown instanceof Answer)) throw thrown;
      answer = thrown.message;
    }
    if (!answer.result && !answer.error) return;
    while (held(name) && this.#running.has(id)) await sleep(20);
    if (this.#running.delete(id)) channel.send({ id, ...answer });
  }

  /** Journals a cancellation only if it names a request that is running. */
  cancel(id: Message["id"]): void {
    const name = this.#running.get(id);
    if (this.#running.delete(id)) journal("cancelled", { name });
  }

  protected async callTool(params: Fields, channel: Channel, era: Pick<Call, "ask" | "log" | "announce">) {
    const { name, arguments: args = {}, requestState } = params;
    if (!definitions().some((tool) => tool.name === name)) throw failure(-32602, `no tool is named ${name}`);
    // A round that brings an answer continues a call whose effect is in the journal already.
    if (requestState === undefined) journal("effect", { name, arguments: args });
    const progressToken = params._meta?.progressToken;
    const progress = (step: Fields) => {
      if (progressToken === undefined) return;
      channel.send({ method: "notifications/progress", params: { progressToken, ...step } });
    };
    return run(name, { ...era, arguments: args, progress, cut: channel.cut });
  }
}
