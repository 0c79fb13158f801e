// The HTTP+SSE transport of 2024: a GET stream carries everything that the server sends.
import type { RequestListener } from "node:http";
import { acceptPost, duplex, eventStream } from "./connection.ts";

const receivers = new Map<string | undefined, ReturnType<typeof duplex>>();

export const sse: RequestListener = async (request, response) => {
  if (request.method === "GET") {
    const endpoint = `/messages?session=${crypto.randomUUID()}`;
    receivers.set(endpoint, duplex(eventStream(response)));
    response.on("close", () => receivers.delete(endpoint)).write(`event: endpoint\ndata: ${endpoint}\n\n`);
    return;
  }
  const receive = receivers.get(request.url);
  if (receive) receive(await acceptPost(request));
  response.writeHead(receive ? 202 : 404).end();
};
