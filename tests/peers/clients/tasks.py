"""Uses the host through the official Python client of A2A. `tasks.ts` takes the same steps.

Usage: tasks.py BINDING VERSION URL TOKEN WEBHOOK
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import httpx
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.helpers import get_artifact_text, get_data_parts, new_data_message, new_text_message
from a2a.types import Role, TaskState
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from jwt import PyJWKSet

Verifier = Callable[[types.AgentCard], None]


async def fails(kind: type[Exception], work: Awaitable[object]) -> None:
    try:
        answer = await work
    except kind:
        return
    raise AssertionError(f"expected {kind.__name__}: {answer}")


async def verifier(http: httpx.AsyncClient, url: str) -> Verifier:
    keys = PyJWKSet.from_dict((await http.get(f"{url}/.well-known/jwks.json")).json())
    return create_signature_verifier(lambda kid, _: keys[str(kid)], ["EdDSA", "ES256"])


async def verified(fetch: Callable[..., Awaitable[types.AgentCard]], verify: Verifier) -> types.AgentCard:
    def verify_changed(card: types.AgentCard) -> None:
        card.description += "!"
        verify(card)

    card = await fetch(signature_verifier=verify)
    await fails(InvalidSignaturesError, fetch(signature_verifier=verify_changed))
    return card


async def call(client: Client, op: str, **params: object) -> types.Task:
    message = new_data_message({"op": op, "params": params}, role=Role.ROLE_USER)
    [response] = [event async for event in client.send_message(types.SendMessageRequest(message=message))]
    return response.task


async def converse(client: Client) -> None:
    request = types.SendMessageRequest(message=new_text_message("hello", role=Role.ROLE_USER))
    events = [event async for event in client.send_message(request)]
    assert events[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED, events
    text = "".join(get_artifact_text(event.artifact_update.artifact, "") for event in events)
    assert text == "You said: hello", events

    task = await client.get_task(types.GetTaskRequest(id=events[0].task.id))
    assert get_artifact_text(task.artifacts[-1]) == text and task.history[0].parts[0].text == "hello", task
    assert not (await client.get_task(types.GetTaskRequest(id=task.id, history_length=0))).history


async def register(client: Client, task_id: str, webhook: str) -> None:
    authentication = types.AuthenticationInfo(scheme="Bearer", credentials="key")
    for name in ["kept", "dropped"]:
        await client.create_task_push_notification_config(
            types.TaskPushNotificationConfig(
                task_id=task_id, id=name, url=f"{webhook}/{name}", authentication=authentication
            )
        )
    config = await client.get_task_push_notification_config(
        types.GetTaskPushNotificationConfigRequest(task_id=task_id, id="dropped")
    )
    assert (config.task_id, config.url) == (task_id, f"{webhook}/dropped"), config
    await client.delete_task_push_notification_config(
        types.DeleteTaskPushNotificationConfigRequest(task_id=task_id, id="dropped")
    )
    left = await client.list_task_push_notification_configs(
        types.ListTaskPushNotificationConfigsRequest(task_id=task_id)
    )
    assert [config.id for config in left.configs] == ["kept"], left


async def use_tasks(connect: Callable[[bool], Client], version: str, webhook: str) -> None:
    plain, streaming = connect(False), connect(True)
    written = await call(plain, "lab/write", text="marco")
    envelope: Any = get_data_parts(written.artifacts[0].parts)[0]
    assert written.status.state == TaskState.TASK_STATE_COMPLETED, written
    assert envelope["result"]["structuredContent"] == {"text": "marco"}, envelope
    await converse(streaming)

    waiting = await call(plain, "lab/destroy")
    assert get_data_parts(waiting.status.message.parts)[0]["pending_call"]["plan_ref"], waiting
    await register(plain, waiting.id, webhook)
    states = []
    async for event in streaming.subscribe(types.SubscribeToTaskRequest(id=waiting.id)):
        if event.HasField("task"):
            states.append(event.task.status.state)
            canceled = await plain.cancel_task(types.CancelTaskRequest(id=waiting.id))
            assert canceled.status.state == TaskState.TASK_STATE_CANCELED, canceled
        else:
            states.append(event.status_update.status.state)
    assert states == [TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_CANCELED], states

    await fails(TaskNotFoundError, plain.get_task(types.GetTaskRequest(id="absent")))
    await fails(TaskNotCancelableError, plain.cancel_task(types.CancelTaskRequest(id=written.id)))
    # The client cannot list in version 0.3.
    if version == "1.0":
        first = await plain.list_tasks(types.ListTasksRequest(page_size=2))
        rest = await plain.list_tasks(types.ListTasksRequest(page_token=first.next_page_token))
        assert (first.total_size, len(first.tasks), first.tasks[0].id) == (3, 2, waiting.id), first
        assert ([task.id for task in rest.tasks], rest.next_page_token) == ([written.id], ""), rest


async def main(binding: str, version: str, url: str, token: str, webhook: str) -> None:
    async with httpx.AsyncClient(timeout=None) as http:
        verify = await verifier(http, url)
        card = await verified(A2ACardResolver(http, url).get_agent_card, verify)
        offered = card.supported_interfaces
        [chosen] = [it for it in offered if (it.protocol_binding, it.protocol_version) == (binding, version)]
        card = types.AgentCard(capabilities=card.capabilities, supported_interfaces=[chosen])
        http.headers["authorization"] = f"Bearer {token}"

        def connect(streaming: bool) -> Client:
            config = ClientConfig(streaming, httpx_client=http, supported_protocol_bindings=[binding])
            return ClientFactory(config).create(card)

        fetch = partial(connect(False).get_extended_agent_card, types.GetExtendedAgentCardRequest())
        extended: Any = await verified(fetch, verify)
        [agent] = extended.capabilities.extensions[0].params["agents"]
        assert (await A2ACardResolver(http, agent["url"]).get_agent_card()).name == agent["name"], agent
        await use_tasks(connect, version, webhook)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
