import { createInterface } from "node:readline";
import { accept, duplex } from "./connection.ts";
import { settings } from "./folder.ts";
import { encode } from "./rpc.ts";

export function serveStdio(): void {
  const { noisy, stubborn } = settings();
  const noise = noisy ? 'Lab server is ready\n\n{"level":"info"}\n' : "";
  const receive = duplex({
    send: (message) => process.stdout.write(`${noise}${encode(message)}\n`),
    cut: () => process.exit(1),
  });
  const lines = createInterface({ input: process.stdin }).on("line", (line) => receive(accept(line)));
  if (stubborn) process.stdout.on("error", () => {});
  else lines.on("close", () => process.exit());
}
