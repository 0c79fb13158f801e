import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";

/** Serves on a free loopback port, prints that port, and exits when standard input ends. */
export function listen(handler: RequestListener): void {
  const server = createServer(handler).listen(0, "127.0.0.1", () => {
    process.stdout.write(`${(server.address() as AddressInfo).port}\n`);
  });
  process.stdin.on("end", () => process.exit()).resume();
}
