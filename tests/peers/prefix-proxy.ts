// Usage: prefix-proxy.ts PREFIX HOST_JSON
// Serves the host that HOST_JSON names under a path prefix, as a reverse proxy does.
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { pipeline } from "node:stream";
import { listen } from "./listen.ts";

const [prefix = "", file = ""] = process.argv.slice(2);

listen((incoming, outgoing) => {
  if (!incoming.url?.startsWith(`${prefix}/`)) return void outgoing.writeHead(404).end();
  const target = new URL(JSON.parse(readFileSync(file, "utf8")).url);
  const headers = { ...incoming.headers, host: target.host };
  const options = { method: incoming.method, path: incoming.url.slice(prefix.length), headers };
  const forwarded = request(target, options, (answer) => {
    pipeline(answer, outgoing.writeHead(answer.statusCode!, answer.headers), () => {});
  });
  pipeline(incoming, forwarded, () => {});
});
