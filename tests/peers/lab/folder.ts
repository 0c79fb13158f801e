// The folder that a test shares with the lab: settings come in, and the journal goes out.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

export interface Settings {
  era: "legacy" | "modern";
  /** `http` answers as event streams, with sessions in the legacy era. `json` has neither. */
  transport: "stdio" | "http" | "json" | "sse";
  /** Definitions that add to the standard tools, or replace them by name. A new tool echoes. */
  tools?: { name: string }[];
  /** Leaves the standard tools out of the listing. */
  bare?: boolean;
  pageSize?: number;
  /** Listing fails from this tool index on. */
  failFrom?: number;
  /** Methods and tool names whose answers wait until they leave this list. `*` holds all. */
  hold?: string[];
  /** Changing it makes the server forget its HTTP sessions. */
  epoch?: number;
  /** Prints lines that are not JSON-RPC before each stdio message. */
  noisy?: boolean;
  /** Ignores the end of input and SIGTERM. */
  stubborn?: boolean;
  /** Exits as soon as it starts. */
  crash?: boolean;
}

const folder = process.argv[2]!;
const file = join(folder, "settings.json");

/** Read on every use, so that a test can change a running server. */
export const settings = (): Settings => JSON.parse(readFileSync(file, "utf8"));

export function journal(event: string, fields: object = {}): void {
  const line = JSON.stringify({ event, pid: process.pid, ...fields });
  appendFileSync(join(folder, "journal.jsonl"), `${line}\n`);
}

/** Ends the process once its test has removed the folder, so that not even a stubborn lab is left. */
export const exitWithFolder = () => setInterval(() => existsSync(file) || process.exit(), 200);
