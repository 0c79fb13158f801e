// Usage: lab/main.ts FOLDER
// An MCP server that a test scripts through FOLDER/settings.json. It uses no SDK, so it can misbehave.
import { listen } from "../listen.ts";
import { exitWithFolder, journal, settings } from "./folder.ts";
import { streamable } from "./http.ts";
import { sse } from "./sse.ts";
import { serveStdio } from "./stdio.ts";

const { transport, stubborn, crash } = settings();
if (stubborn) process.on("SIGTERM", () => {});
exitWithFolder();
journal("start");
if (crash) process.exit(1);

if (transport === "stdio") serveStdio();
else listen(transport === "sse" ? sse : streamable);
