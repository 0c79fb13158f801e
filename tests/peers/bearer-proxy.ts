// Usage: bearer-proxy.ts PORT TOKEN
// Forwards to a loopback port and adds the token, for clients that cannot send one.
import { request } from "node:http";
import { pipeline } from "node:stream";
import { listen } from "./listen.ts";

const [port, token] = process.argv.slice(2);

listen((incoming, outgoing) => {
  const headers: typeof incoming.headers = { ...incoming.headers, authorization: `Bearer ${token}` };
  // Only the proxy's own address is translated, so the target still judges any other Host or Origin.
  for (const name of ["host", "origin"] as const) {
    headers[name] &&= headers[name].replace(`127.0.0.1:${incoming.socket.localPort}`, `127.0.0.1:${port}`);
  }
  const target = { host: "127.0.0.1", port, method: incoming.method, path: incoming.url, headers };
  const forwarded = request({ ...target, agent: false }, (answer) => {
    outgoing.writeHead(answer.statusCode!, answer.headers).flushHeaders();
    pipeline(answer, outgoing, () => {});
  });
  forwarded.on("error", () => outgoing.destroy());
  outgoing.on("close", () => forwarded.destroy());
  incoming.pipe(forwarded);
});
