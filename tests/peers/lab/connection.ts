// What the transports share.
import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { journal, settings } from "./folder.ts";
import { Legacy } from "./legacy.ts";
import { Modern } from "./modern.ts";
import { type Channel, decode, encode, type Message } from "./rpc.ts";

export function accept(line: string, headers?: object): Message {
  const message = decode(line);
  journal("message", { name: message.method, message, headers });
  return message;
}

export const acceptPost = async (request: IncomingMessage) => accept(await text(request), request.headers);

/** The receiver for a transport on which all messages share one channel. */
export function duplex(channel: Channel): (message: Message) => void {
  const session = settings().era === "modern" ? new Modern() : new Legacy();
  if (session instanceof Legacy) session.attach(channel);
  return (message) => void session.receive(message, channel);
}

export function eventStream(response: ServerResponse): Channel {
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  return {
    send: (message) => response.write(`event: message\ndata: ${encode(message)}\n\n`),
    cut: () => response.destroy(),
  };
}
