"""Uses the gateway through the official Python client. `driver.ts` takes the same steps.

Usage: driver.py REVISION http URL TOKEN, or driver.py REVISION stdio COMMAND...
"""

import asyncio
import sys
from dataclasses import dataclass, field

from mcp import Client, StdioServerParameters, types
from mcp.client import ClientRequestContext
from mcp.client.oauth import BearerAuth


@dataclass
class User:
    """Gives one answer to every question, and remembers what it was shown."""

    answer: types.ElicitResult
    questions: list[str] = field(default_factory=list)
    steps: list[float] = field(default_factory=list)

    async def elicit(
        self, context: ClientRequestContext, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        self.questions.append(params.message)
        return self.answer

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        self.steps.append(progress)


async def succeeds(client: Client, verb: str, **arguments: object) -> str:
    result = await client.call_tool(verb, arguments)
    assert not result.is_error, result
    return str(result.content)


async def refusal(client: Client, verb: str, **arguments: object) -> str:
    result = await client.call_tool(verb, arguments)
    assert result.is_error, result
    return str(result.structured_content["error"]["code"])


async def use_tools(client: Client, user: User) -> None:
    tools = (await client.list_tools()).tools
    assert [tool.name for tool in tools[:6]] == ["find", "ask", "why", "write", "act", "manage"], tools

    assert "marco" in await succeeds(client, "ask", op="everything/echo", params={"message": "marco"})
    assert "everything/echo" in await succeeds(client, "find", intent="echo")
    assert "polo" in await succeeds(client, "ask", op="files/read_text_file", params={"path": "note.txt"})
    entities = [{"name": "Arbora", "entityType": "gateway", "observations": []}]
    await succeeds(client, "act", op="memory/create_entities", params={"entities": entities})
    assert "Arbora" in await succeeds(client, "ask", op="memory/read_graph")
    assert await refusal(client, "ask", op="lab/write") == "VERB_MISMATCH"

    operation = {"op": "everything/trigger-long-running-operation", "params": {"duration": 0.6, "steps": 3}}
    await client.call_tool("act", operation, progress_callback=user.progress)
    # The client may drop a step that arrives together with the result.
    assert user.steps[:2] == [1, 2], user

    assert "Ada" in await succeeds(client, "act", op="lab/elicit", params={"text": "Who?"})
    assert user.questions == ["[lab] Who?"], user


async def main(revision: str, transport: str, target: str, *rest: str) -> None:
    stdio = transport == "stdio"
    user = User(types.ElicitResult(action="accept", content={"name": "Ada"}))
    async with Client(
        StdioServerParameters(command=target, args=list(rest)) if stdio else target,
        auth=None if stdio else BearerAuth(rest[0]),
        mode="legacy" if revision == "2025-11-25" else "auto",
        elicitation_callback=user.elicit,
    ) as client:
        assert client.protocol_version == revision, client.protocol_version
        await use_tools(client, user)
        if stdio:
            user.answer = types.ElicitResult(action="decline")
            await refusal(client, "act", op="lab/destroy", params={"approved": False})
            user.answer = types.ElicitResult(action="accept", content={})
            await succeeds(client, "act", op="lab/destroy", params={"approved": True})
            assert len(user.questions) == 3, user
        else:
            assert await refusal(client, "act", op="lab/destroy") == "STEP_UP_REQUIRED"
            assert len(user.questions) == 1, user


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
