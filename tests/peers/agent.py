"""An A2A agent on the official SDK: `agent.py FOLDER PORT BINDING VERSION`.

It prints its port once it listens, and exits when standard input ends. The first word of a message says
what it does:

- `hold` works until the file `release` exists in FOLDER, and `hold PATH` until that file does;
- `ask` needs input, and completes with the reply;
- `fail` fails;
- `say` replies with a message and no task;
- any other message is echoed as an artifact.

Each message that it executes, and each cancellation, is a line of FOLDER/journal.jsonl.
"""

import asyncio
import json
import os
import socket
import sys
import threading
from pathlib import Path

import uvicorn
from a2a.helpers.proto_helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Part
from google.protobuf.json_format import MessageToDict  # type: ignore[import-untyped]
from starlette.applications import Starlette

SKILLS = [
    AgentSkill(
        id="translate",
        name="Translation",
        description="Translates prose between languages.",
        tags=["linguistics"],
        examples=["Put this letter into Portuguese"],
    ),
    AgentSkill(id="forecast", name="Forecast", description="Predicts rainfall.", tags=["meteorology"]),
]


def updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(queue, context.task_id or "", context.context_id or "")


class Scripted(AgentExecutor):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def record(self, event: str, name: str, context: RequestContext) -> None:
        entry = {
            "event": event,
            "pid": os.getpid(),
            "name": name,
            "message": MessageToDict(context.message) if context.message else None,
            "headers": context.call_context.state.get("headers"),
        }
        with (self.folder / "journal.jsonl").open("a") as journal:
            journal.write(json.dumps(entry) + "\n")

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        text, task = context.get_user_input(), updater(context, event_queue)
        self.record("effect", text, context)
        word, _, rest = text.partition(" ")
        if context.current_task:
            word, text = "", f"You chose {text}"
        elif word == "say":
            return await event_queue.enqueue_event(new_text_message(rest))
        else:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        await task.start_work()
        if word == "ask":
            return await task.requires_input(task.new_agent_message([Part(text="Which colour?")]))
        if word == "fail":
            return await task.failed(task.new_agent_message([Part(text="It went wrong.")]))
        while word == "hold" and not (self.folder / (rest or "release")).exists():
            await asyncio.sleep(0.02)
        await task.add_artifact([Part(text=text)])
        await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        self.record("cancelled", context.task_id or "", context)
        await updater(context, event_queue).cancel()


def application(folder: Path, interface: AgentInterface) -> Starlette:
    card = AgentCard(
        name="Polyglot",
        description="A scripted colleague.",
        version="1.0.0",
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=SKILLS,
    )
    handler = DefaultRequestHandler(Scripted(folder), InMemoryTaskStore(), card)
    routes = (
        create_jsonrpc_routes(handler, "/agent", enable_v0_3_compat=interface.protocol_version == "0.3")
        if interface.protocol_binding == "JSONRPC"
        else create_rest_routes(handler, path_prefix="/agent")
    )
    return Starlette(routes=[*create_agent_card_routes(card), *routes])


def main(folder: str, port: str, binding: str, version: str) -> None:
    listener = socket.create_server(("127.0.0.1", int(port)))
    bound = listener.getsockname()[1]
    url = f"http://127.0.0.1:{bound}/agent"
    interface = AgentInterface(url=url, protocol_binding=binding, protocol_version=version)
    server = uvicorn.Server(uvicorn.Config(application(Path(folder), interface), log_level="error"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    print(bound, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
