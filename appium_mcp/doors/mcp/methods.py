"""Answering MCP messages. Every transport hands its messages to this."""

import asyncio
import itertools
from collections.abc import Callable
from typing import Any

import orjson
from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    SERVER_INFO_META_KEY,
)

from appium_mcp.doors.mcp import apps, greeting, prompts
from appium_mcp.doors.mcp.elicitation import Elicitation, InputRequired, ToolCall
from appium_mcp.doors.mcp.messages import (
    ASKS_ITS_USER,
    SHOWS_APPS,
    Abilities,
    Message,
    Peer,
    Reply,
    RequestId,
    abilities_in,
    as_id,
    bad_params,
    check_modern,
    error_reply,
    failure,
    failure_reply,
    id_of,
    is_modern,
    is_notification,
    read_message,
    success,
)
from appium_mcp.toolkit.context import Channel
from appium_mcp.toolkit.dispatcher import Dispatcher
from appium_mcp.toolkit.tool import Tool
from appium_mcp_base.call import Access, Call
from appium_mcp_base.errors import CallError, Denial
from appium_mcp_base.failures import as_call_error
from appium_mcp_base.http.bodies import ProtocolError
from appium_mcp_base.identity import Identity
from appium_mcp_base.result import FACTS_KEY, SCREENS_KEY, Facts
from appium_mcp_store import Store
from appium_mcp_store.signals import Signals

Key = tuple[str | None, RequestId]
"""The connection's label and the JSON-RPC id."""


Answering = asyncio.Task[Reply | None]

_BY_HAND = "appiumByHand"
_EXCHANGES = "appiumExchanges"
_AUDITED_BY_NAME = (
    "initialize",
    "server/discover",
    "tools/list",
    "tools/call",
    "ping",
    "prompts/list",
    "prompts/get",
)
_RESOURCES = ("resources/list", "resources/read", "resources/templates/list")


class Cancellations:
    """`notifications/cancelled`, which may stop only the sender's own call."""

    def __init__(self, store: Store) -> None:
        self._signals = Signals(store, "cancel-call")
        self._running: dict[Key, dict[asyncio.Task[Any], Channel]] = {}

    async def start(self) -> None:
        await self._signals.listen(lambda text: self._cancel_here(*orjson.loads(text)))

    def add(self, key: Key, task: asyncio.Task[Any], channel: Channel) -> None:
        self._running.setdefault(key, {})[task] = channel

    def remove(self, key: Key, task: asyncio.Task[Any]) -> None:
        calls = self._running[key]
        del calls[task]
        if not calls:
            del self._running[key]

    async def cancel(self, label: str | None, request_id: RequestId, caller: str | None) -> None:
        """A client that authenticates by argument cannot put a credential in a notification.

        Then the label, which only it was told, has to stand in, and only on this replica.
        """
        if caller is None and label is None:
            return
        if (label, request_id) in self._running or caller is None:
            self._cancel_here(label, request_id, caller)
        else:
            await self._signals.send(orjson.dumps([label, request_id, caller]).decode())

    def _cancel_here(self, label: str | None, request_id: RequestId, caller: str | None) -> None:
        for task, channel in self._running.get((label, request_id), {}).items():
            identity = channel.call and channel.call.identity
            if caller is None or (identity and identity.id == caller):
                task.cancel()


class Methods:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher, self.services = dispatcher, dispatcher.services
        self.cancellations = Cancellations(self.services.store)
        self._elicitation = Elicitation(dispatcher)
        self._argument = self.services.auth.config.argument
        self.in_flight: set[Answering] = set()

    async def start(self) -> None:
        await self.cancellations.start()
        await self._elicitation.start()

    def begin(
        self, raw: object, peer: Peer, when_done: Callable[[Answering], None], modern: bool
    ) -> Answering:
        """As a task of its own, which a cancellation ends. It gives None when nothing is owed."""

        def finished(call: Answering) -> None:
            self.in_flight.discard(call)
            when_done(call)

        call = asyncio.create_task(self._answer(raw, peer, modern))
        self.in_flight.add(call)
        call.add_done_callback(finished)
        return call

    async def drain(self, grace_seconds: float) -> None:
        """Let the calls in flight finish, and cancel those that do not."""
        if self.in_flight:
            await asyncio.wait(self.in_flight, timeout=grace_seconds)
        for call in self.in_flight:
            call.cancel()

    async def _answer(self, raw: object, peer: Peer, modern: bool = False) -> Reply | None:
        if isinstance(raw, list):
            return await self._answer_batch(raw, peer)
        try:
            message = read_message(raw)
            if message is None:
                await self._elicitation.take_response(raw)
                return None
            if modern:
                check_modern(message, peer.headers)
            if message.id is None:
                await self._notified(message, peer)
                return None
            result, denial = await self._result(message, peer, modern)
        except ProtocolError as error:
            return _refusal(raw, peer, error_reply(id_of(raw), error))
        except Exception as error:
            failure = as_call_error(error, peer.request_id)
            return _refusal(raw, peer, failure_reply(id_of(raw), failure))
        if modern:
            result.setdefault("resultType", "complete")
            result.setdefault("_meta", {})[SERVER_INFO_META_KEY] = greeting.SERVER_INFO
        return Reply({"jsonrpc": "2.0", "id": message.id, "result": result}, denial=denial)

    def _credential(self, message: Message, peer: Peer) -> str | None:
        arguments = message.params.get("arguments") if message.method == "tools/call" else None
        sent = arguments.get(self._argument) if isinstance(arguments, dict) else None
        sent = sent or message.meta.get(self._argument)
        return peer.credential if sent is None else str(sent).strip() or peer.credential

    async def identify(self, message: Message, peer: Peer) -> Identity | None:
        if (credential := self._credential(message, peer)) is None:
            return None
        method = message.method if message.method in _AUDITED_BY_NAME else "other"
        return await self.services.auth.identify(credential, peer.address, method, peer.request_id)

    async def _answer_batch(self, messages: list[object], peer: Peer) -> Reply | None:
        """Each message is a task, so that one can be cancelled; they start in order."""
        if any(is_modern(each, None) or _method(each) == "initialize" for each in messages):
            problem = "A batch cannot hold `initialize`, nor messages of revision 2026-07-28."
            return error_reply(None, ProtocolError(INVALID_REQUEST, problem))
        answers = (self._answer(each if type(each) is dict else None, peer) for each in messages)
        outcomes = await asyncio.gather(*answers, return_exceptions=True)
        replies = [
            outcome
            for message, outcome in zip(messages, outcomes, strict=True)
            if isinstance(outcome, Reply) and not is_notification(message)
        ]
        if not replies:
            return next((each for each in outcomes if isinstance(each, Reply)), None)
        denial = replies[0].denial if all(each.denial for each in replies) else None
        return Reply([each.body for each in replies if isinstance(each.body, dict)], denial=denial)

    async def _result(
        self, message: Message, peer: Peer, modern: bool
    ) -> tuple[dict[str, Any], Denial | None]:
        if message.method == "tools/call":
            return await self._call_tool(message, peer, modern)
        with_apps = SHOWS_APPS in _abilities(message, peer)
        cache = {"ttlMs": greeting.CACHE_MS, "cacheScope": "private"} if modern else {}
        if with_apps and message.method in _RESOURCES:
            action, credential = message.method.split("/")[1], self._credential(message, peer)
            call = Call(
                "resources", action, Access.READ, {}, credential, peer.address, peer.request_id
            )
            return await apps.resources(
                self.services, call, message.params.get("uri")
            ) | cache, None
        identity = await self.identify(message, peer)
        match message.method, modern:
            case "tools/list", _ if message.params.get("cursor"):
                raise bad_params("The list has one page. Send no `cursor`.")
            case "tools/list", _:
                return self._list_tools(identity, with_apps) | cache, None
            case "prompts/list", _:
                return prompts.list_prompts() | cache, None
            case "prompts/get", _:
                params = message.params
                return prompts.get_prompt(params.get("name"), params.get("arguments")), None
            case "server/discover", True:
                return greeting.discover(with_apps), None
            case "initialize", False:
                return greeting.initialize(message.params), None
            case "ping", False:
                return {}, None
        problem = f"The method {message.method[:60]} is not served."
        raise ProtocolError(METHOD_NOT_FOUND, problem, status=404 if modern else 200)

    def _list_tools(self, identity: Identity | None, with_apps: bool) -> dict[str, Any]:
        catalogue = self.dispatcher.catalogue
        of_no_use = {tool.name for tool in catalogue.tools if not self._is_of_use(tool, identity)}
        tools = catalogue.listing(
            lambda *call: (
                call[0] not in of_no_use
                and (identity is None or self.services.auth.may_call(identity, *call))
            ),
            None if identity else self._argument,
        )
        tools = self.dispatcher.held_calls.with_id_argument(tools)
        # A client that sends its credential only to tools could not read the view.
        return {"tools": apps.with_views(tools) if with_apps and identity else tools}

    def _is_of_use(self, tool: Tool, identity: Identity | None) -> bool:
        """Some clients take only 40 tools, so an unknown caller is spared those for admins."""
        if identity is None and all(
            each.access is Access.ADMIN for each in tool.operations.values()
        ):
            return False
        return tool.listed_to is None or tool.listed_to(self.services, identity)

    async def _call_tool(
        self, message: Message, peer: Peer, modern: bool
    ) -> tuple[dict[str, Any], Denial | None]:
        name, arguments = message.params.get("name"), message.params.get("arguments")
        arguments = {} if arguments is None else arguments
        if not isinstance(name, str) or not isinstance(arguments, dict):
            raise bad_params("A call needs `name`, and `arguments` as an object.")
        if name not in self.dispatcher.catalogue:
            await self.identify(message, peer)  # A bad credential is told first, as in a listing.
            raise bad_params(self.dispatcher.catalogue.unknown_tool(name))
        credential = self._credential(message, peer)
        arguments.pop(self._argument, None)
        traceparent = message.meta.get("traceparent") or (peer.headers or {}).get("traceparent")
        channel = Channel(
            peer.address,
            peer.request_id,
            traceparent if isinstance(traceparent, str) else None,
            _progress_sender(message.meta.get("progressToken"), peer),
            exchanges=[] if message.meta.get(_EXCHANGES) is True else None,
            wants_screens=message.meta.get(SCREENS_KEY) is True,
            by_hand=message.meta.get(_BY_HAND) is True,
        )
        peer.channels.append(channel)
        task = asyncio.current_task()
        assert task is not None and message.id is not None
        self.cancellations.add((peer.label, message.id), task, channel)
        denial = view = facts = None
        abilities = _abilities(message, peer)
        try:
            if ASKS_ITS_USER in abilities:
                call = ToolCall(name, arguments, credential, channel)
                done = await self._elicitation.call(call, message.params, None if modern else peer)
            else:
                done = await self.dispatcher.call(name, arguments, credential, channel)
            result, facts = success(done), done.facts
            if channel.call and SHOWS_APPS in abilities:
                view = await apps.view_of(self.dispatcher, channel.call, done)
        except InputRequired as question:
            result = question.result
        except CallError as error:
            result, facts = failure(error), Facts(cause=error.cause, for_people=error.for_people)
            denial = error if isinstance(error, Denial) else None
        finally:
            channel.on_progress = None
            self.cancellations.remove((peer.label, message.id), task)
        result["_meta"] = {"requestId": peer.request_id}
        if view:
            result["_meta"][apps.VIEW_KEY] = view
        if facts is not None and message.meta.get(FACTS_KEY) is True:
            result["_meta"][FACTS_KEY] = facts
        if channel.exchanges:
            result["_meta"][_EXCHANGES] = channel.exchanges
        return result, denial

    async def _notified(self, message: Message, peer: Peer) -> None:
        identity = await self.identify(message, peer)
        request_id = as_id(message.params.get("requestId"))
        if message.method == "notifications/cancelled" and request_id is not None:
            caller = identity.id if identity else None
            await self.cancellations.cancel(peer.label, request_id, caller)


def _refusal(raw: object, peer: Peer, reply: Reply) -> Reply | None:
    """A notification gets no answer, but Streamable HTTP refuses one with a status."""
    if not is_notification(raw):
        return reply
    reply.status = 400
    return None if peer.headers is None else reply


def _abilities(message: Message, peer: Peer) -> Abilities:
    declared = message.meta.get(CLIENT_CAPABILITIES_META_KEY)
    return peer.abilities | abilities_in(declared) if declared else peer.abilities


def _method(raw: object) -> object:
    return raw.get("method") if isinstance(raw, dict) else None


def _progress_sender(token: object, peer: Peer) -> Callable[[str], None] | None:
    if as_id(token) is None:
        return None
    steps = itertools.count(1)

    def send(message: str) -> None:
        params = {"progressToken": token, "progress": next(steps), "message": message}
        peer.notify({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})

    return send
