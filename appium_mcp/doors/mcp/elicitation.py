"""Asking a client's own user for an approval.

Revision 2026-07-28 returns the question and is called again with the answer. Earlier ones send it
as a request of the server's, whose response may reach any replica.
"""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from appium_mcp.doors.mcp.messages import Peer
from appium_mcp.rules.approvals.request import CONFIRMATION_ID, ApprovalRequest, Held
from appium_mcp.rules.approvals.service import Decision
from appium_mcp.toolkit.context import Channel
from appium_mcp.toolkit.dispatcher import Dispatcher
from appium_mcp_base.errors import CallError
from appium_mcp_base.result import Result
from appium_mcp_base.waiting import within
from appium_mcp_store import key_part
from appium_mcp_store.signals import Signals

ANSWER_SECONDS = 300
_QUESTION = "approval"
_FOLDER = "elicitation/"
_FORM = {
    "type": "object",
    # Some clients accept a form with no fields by themselves.
    "properties": {"approve": {"type": "boolean", "title": "Approve this call"}},
    "required": ["approve"],
}


class ToolCall(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    credential: str | None
    channel: Channel


class InputRequired(Exception):
    def __init__(self, request: ApprovalRequest) -> None:
        self.result: dict[str, Any] = {
            "resultType": "input_required",
            "inputRequests": {_QUESTION: _question(request)},
            "requestState": request.id,
        }


class Elicitation:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, services = dispatcher, dispatcher.services
        self._store, self._approvals = services.store, services.approvals
        self._signals = Signals(services.store, "elicitation")
        self._waiting: dict[str, asyncio.Future[Decision | None]] = {}

    async def start(self) -> None:
        if self._approvals.are_used:
            await self._signals.listen(lambda text: self._answered_here(*orjson.loads(text)))

    async def call(self, call: ToolCall, params: Mapping[str, Any], peer: Peer | None) -> Result:
        """Asks once, if the call is held. Without a `peer` that means raising InputRequired."""
        answered = params.get("requestState")
        if isinstance(answered, str):
            responses = params.get("inputResponses")
            answer = responses.get(_QUESTION) if isinstance(responses, dict) else None
            return await self._again(call, answered, _decision_in(answer))
        try:
            return await self._dispatcher.call(*call)
        except Held as held:
            request, first = held.request, call.channel.call
            is_trusted = first and self._approvals.may_ask_client(first.identity)
            if request.state != "pending" or not is_trusted:
                raise
        if peer is None:
            raise InputRequired(request)
        call.channel.cancel_on_disconnect = True
        decision = await self._ask(request, peer)
        call.channel.call, call.channel.cancel_on_disconnect = None, False
        return await self._again(call, request.id, decision)

    async def _ask(self, request: ApprovalRequest, peer: Peer) -> Decision | None:
        """A response has no credential, so its id is a secret that only this client is told."""
        question_id = secrets.token_hex(16)
        answer: asyncio.Future[Decision | None] = asyncio.get_running_loop().create_future()
        self._waiting[question_id] = answer
        try:
            await self._store.commit({_FOLDER + question_id: "asked"}, ttl=ANSWER_SECONDS)
            peer.notify({"jsonrpc": "2.0", "id": question_id, **_question(request)})
            return await within(answer, ANSWER_SECONDS)
        except TimeoutError:
            return None
        finally:
            del self._waiting[question_id]

    async def take_response(self, response: Any) -> None:
        question_id = str(response.get("id"))[:64]
        key = _FOLDER + key_part(question_id)
        if self._approvals.are_used and await self._store.get(key):
            decision = _decision_in(response.get("result"))
            await self._signals.send(orjson.dumps([question_id, decision]).decode())
            await self._store.commit({key: None})

    def _answered_here(self, question_id: str, decision: Decision | None) -> None:
        if (answer := self._waiting.get(question_id)) and not answer.done():
            answer.set_result(decision)

    async def _again(self, call: ToolCall, request_id: str, decision: Decision | None) -> Result:
        tool, arguments, credential, channel = call
        if decision and credential:
            with suppress(CallError):  # Whatever is wrong, the call itself then says.
                admission = self._approvals.admission
                caller = await admission.recheck(credential, channel.client_address, ())
                await self._approvals.decide_in_client(caller, request_id, decision)
        arguments = {**arguments, CONFIRMATION_ID: request_id}
        return await self._dispatcher.call(tool, arguments, credential, channel)


def _question(request: ApprovalRequest) -> dict[str, Any]:
    where = f" on {request.device}" if request.device else ""
    warning = " It cannot be undone." * any(request.held_for.values())
    shown = orjson.dumps(request.arguments | request.affects, option=orjson.OPT_INDENT_2)
    message = f"Approve {request.call}{where}?{warning}\n{shown.decode()}"
    params = {"message": message, "requestedSchema": _FORM}
    return {"method": "elicitation/create", "params": params}


def _decision_in(answer: object) -> Decision | None:
    """None where the person closed the question, which leaves it to the dashboard."""
    match answer:
        case {"action": "accept", "content": {"approve": True}}:
            return "approved"
        case {"action": "accept", "content": {"approve": False}} | {"action": "decline"}:
            return "denied"
    return None
