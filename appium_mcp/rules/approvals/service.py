"""Asking for an approval, giving one and using one. Each change is one compare-and-set."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from appium_mcp.rules.admission import Admission, Permission, identity_of
from appium_mcp.rules.approvals.request import (
    CONFIRMATION_ID,
    ApprovalRequest,
    Held,
    HeldCall,
    credential_of,
)
from appium_mcp_auth.authorizer import current_name
from appium_mcp_base.call import Call
from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_base.identity import Identity
from appium_mcp_devices.lab.lab import Lab
from appium_mcp_store import key_part
from appium_mcp_store.records import parse

PENDING_SECONDS = 600
DECIDED_SECONDS = 300
MAX_REQUESTS_PER_CALLER = 20

ID_PREFIX = "ok_"
ANY_ID = "*"
"""For a door that cannot carry an id. The call itself then finds its approval."""

Decision = Literal["approved", "denied"]

_FOLDER = "approval/"
_URGENT = (
    *("appium_session_management.delete", "appium_session_management.detach"),
    *("auth_callers.block", "auth_keys.revoke", "auth_personal_keys.revoke"),
)
"""A wait would keep a phone from the queue or a leaked key in use, so `destructive` omits these."""


def operation_name(tool: str, action: str | None) -> str:
    return f"{tool}.{action}" if action else tool


@dataclass
class Approvals:
    admission: Admission
    lab: Lab
    public_url: Callable[[], str]

    def __post_init__(self) -> None:
        self.store, self.config = self.lab.store, self.admission.auth.config
        self._listed = frozenset(map(current_name, self.config.confirm))
        self.are_used = bool(self._listed)

    def listed(self, permission: Permission) -> dict[str, bool]:
        """Nothing, or the operation's name and whether it is destructive."""
        if not self.are_used:
            return {}
        name = operation_name(permission.tool, permission.action)
        by_kind = permission.destructive and "destructive" in self._listed and name not in _URGENT
        is_listed = by_kind or name in self._listed or permission.tool in self._listed
        return {name: permission.destructive} if is_listed else {}

    async def require(
        self, call: Call, held: HeldCall, held_for: Mapping[str, bool], given_id: str | None
    ) -> Mapping[str, bool]:
        """Spends the call's approval, and gives what it was for. Raises CallError without one.

        With nothing in `held_for` it needs none, unless a step of it was stopped the last time.
        """
        key = _key(call, held)
        request = parse(ApprovalRequest, stored := await self.store.get(key))
        if request is None and not held_for:
            return {}
        if request and request.state == "denied":
            reason = f": {request.reason}" if request.reason else "."
            message = f"{request.decided_by} denied this call{reason} Do not send it again."
            raise CallError(ErrorCode.NOT_ALLOWED, message)
        is_given = request and request.state == "approved" and given_id in (request.id, ANY_ID)
        if request and is_given and await self.store.commit({key: None}, expect={key: stored}):
            call.notes.update({CONFIRMATION_ID: request.id, "approvedBy": request.decided_by or ""})
            return request.held_for
        raise await self.hold(call, held, request.held_for if request else held_for, given_id)

    async def hold(
        self, call: Call, held: HeldCall, held_for: Mapping[str, bool], given_id: str | None
    ) -> Held:
        """The error that tells the caller how to go on. The same call always has one request."""
        key = _key(call, held)
        while (request := parse(ApprovalRequest, stored := await self.store.get(key))) is None:
            request = await self._new_request(call, held, held_for)
            changes = {key: request.model_dump_json()}
            if await self.store.commit(changes, expect={key: stored}, ttl=PENDING_SECONDS):
                break
        call.notes[CONFIRMATION_ID] = request.id
        again = "send the same call again"
        if given_id != ANY_ID:
            again += f' with {CONFIRMATION_ID} "{request.id}"'
        if request.state == "approved":
            return Held(request, f"This call has been approved: {again}.")
        is_void = given_id not in (None, ANY_ID, request.id)
        return Held(
            request,
            "That approval has expired, was used, or is for another call. "
            * is_void
            + f"A person must approve {' and '.join(request.held_for)} first, at "
            f"{self.public_url()}/#/approvals.",
            f"Tell your user, and once they have, {again}.",
        )

    async def requests(self) -> list[ApprovalRequest]:
        found = (request for _, _, request in await self._usable(_FOLDER))
        return sorted(found, key=lambda request: request.asked_at)

    async def own_request(self, call: Call, request_id: str) -> ApprovalRequest:
        for _, _, request in await self._usable(_folder(call)):
            if request.id == request_id:
                return request
        raise CallError(
            ErrorCode.TASK_NOT_FOUND,
            f"You have no such request. Nobody decided on it within {PENDING_SECONDS // 60} "
            "minutes, or it has been used, or its session has ended.",
        )

    async def decide(
        self, call: Call, request_id: str, decision: Decision, reason: str | None
    ) -> ApprovalRequest:
        approver = identity_of(call)
        key, stored, request = await self._pending(request_id)
        call.notes.update({CONFIRMATION_ID: request.id, "askedBy": request.caller})
        if decision == "approved" and request.credential == credential_of(approver):
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                "The credential that asked cannot approve. Someone else must, with their own.",
            )
        return await self._settle(key, stored, decision, _signature(approver), reason)

    def may_ask_client(self, identity: Identity | None) -> bool:
        labels = self.admission.owner_of(identity).labels if identity else frozenset()
        return not labels.isdisjoint(self.config.confirm_in_client)

    async def decide_in_client(
        self, identity: Identity, request_id: str, decision: Decision
    ) -> None:
        """The answer of the asker's own user, which counts only where the operator trusts it."""
        key, stored, request = await self._pending(request_id)
        if request.caller == identity.id and self.may_ask_client(identity):
            await self._settle(key, stored, decision, f"The user of {_signature(identity)}", None)

    async def _usable(self, folder: str) -> list[tuple[str, str, ApprovalRequest]]:
        """Each with its key and its stored text. A request ends with its session."""
        return [
            (key, stored, request)
            for key, stored in (await self.store.scan(folder)).items()
            if (request := parse(ApprovalRequest, stored))
            and (request.lease_id is None or self.lab.devices.is_leased_under(request.lease_id))
        ]

    async def _pending(self, request_id: str) -> tuple[str, str, ApprovalRequest]:
        for key, stored, request in await self._usable(_FOLDER):
            if request.id == request_id:
                if request.state != "pending":
                    raise _already_decided(f"{request.decided_by} has already {request.state} it.")
                return key, stored, request
        raise CallError(
            ErrorCode.NOT_FOUND,
            "No such request is waiting. It has expired or been used, or its session has ended.",
        )

    async def _settle(
        self, key: str, stored: str, decision: Decision, decided_by: str, reason: str | None
    ) -> ApprovalRequest:
        request = ApprovalRequest.model_validate_json(stored)
        request.state, request.decided_by, request.reason = decision, decided_by, reason
        request.expires_at = self.lab.clock() + DECIDED_SECONDS
        changes = {key: request.model_dump_json()}
        if not await self.store.commit(changes, expect={key: stored}, ttl=DECIDED_SECONDS):
            raise _already_decided("Someone else has just decided it.")
        return request

    async def _new_request(
        self, call: Call, held: HeldCall, held_for: Mapping[str, bool]
    ) -> ApprovalRequest:
        caller, now = identity_of(call), self.lab.clock()
        if len(await self.store.scan(_folder(call))) >= MAX_REQUESTS_PER_CALLER:
            raise CallError(
                ErrorCode.NOT_ALLOWED,
                f"This call needs an approval, and you already have {MAX_REQUESTS_PER_CALLER} "
                "requests. Use them, or let them expire.",
            )
        return ApprovalRequest(
            id=f"{ID_PREFIX}{secrets.token_hex(8)}",
            caller=caller.id,
            caller_name=caller.name,
            credential=credential_of(caller),
            call=held.name,
            arguments=held.shown_arguments(held_for),
            affects=held.affects,
            held_for=dict(held_for),
            lease_id=held.session and held.session.lease_id,
            device=held.session and held.session.device,
            label=held.session and held.session.label,
            asked_at=now,
            expires_at=now + PENDING_SECONDS,
        )


def _folder(call: Call) -> str:
    return f"{_FOLDER}{key_part(identity_of(call).id)}/"


def _key(call: Call, held: HeldCall) -> str:
    return _folder(call) + held.digest


def _signature(identity: Identity) -> str:
    return identity.id if identity.name == identity.subject else f"{identity.name} ({identity.id})"


def _already_decided(by_whom: str) -> CallError:
    return CallError(ErrorCode.NOT_ALLOWED, f"Nothing was changed. {by_whom}")
