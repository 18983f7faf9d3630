"""The table of who holds which session."""

from weakref import WeakValueDictionary

from pydantic import BaseModel

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.owner import Owner
from appium_mcp_devices.session_record import SessionRecord
from appium_mcp_store import Store, key_part
from appium_mcp_store.interface import Changes
from appium_mcp_store.records import parse

REMEMBER_ENDED_SECONDS = 24 * 3600
MAX_SESSION_ID_LENGTH = 256
MAX_SESSIONS_NAMED = 20
DELETED, DETACHED, HANDED_OVER = "you deleted it", "you detached from it", "you handed it over"
NOT_TAKEN = "nobody took it over in time"
GIVEN_BACK = DELETED, DETACHED, HANDED_OVER, NOT_TAKEN


class Ended(BaseModel, frozen=True):
    owner: str
    reason: str


def not_owner() -> CallError:
    """Someone else's id and an unknown id get this same answer."""
    return CallError(
        ErrorCode.NOT_SESSION_OWNER,
        "You have no session with that id.",
        for_agents="List yours with appium_session_management.",
        for_people="That session has ended, or it is not one of yours.",
    )


def ended(reason: str) -> CallError:
    is_given_back = reason in GIVEN_BACK
    return CallError(
        ErrorCode.SESSION_ENDED,
        f"The session has ended: {reason}.",
        for_agents="Create a new one.",
        for_people="The session has ended: you gave it back." if reason == DELETED else "",
        details={"reason": reason, **({"givenBack": True} if is_given_back else {})},
    )


class OwnershipRegistry:
    def __init__(self, store: Store, *, enforce: bool = True) -> None:
        self._store = store
        self._enforce = enforce
        self._parsed: WeakValueDictionary[str, SessionRecord] = WeakValueDictionary()
        self._latest: dict[str, SessionRecord] = {}
        """By device. While a record is referred to, it need not be parsed again."""

    async def find(self, session_id: str) -> SessionRecord | None:
        """Whoever holds it. For what a caller asks, use `resolve`."""
        if len(session_id) > MAX_SESSION_ID_LENGTH:
            return None
        stored = await self._store.get(record_key(session_id), cached=True)
        if stored is None:
            return None
        record = self._parsed.get(stored)
        if record is None:
            record = self._parsed[stored] = SessionRecord.model_validate_json(stored)
            self._latest[record.device_key] = record
        return record

    async def sessions_of(self, owner_id: str) -> list[SessionRecord]:
        """Oldest first."""
        records = [await self.find(each) for each in await self._ids_of(owner_id)]
        return sorted(filter(None, records), key=lambda record: record.created_at)

    async def count(self, owner_id: str) -> int:
        return len(await self._ids_of(owner_id))

    async def resolve(self, owner: Owner, session_id: str | None) -> SessionRecord:
        """The session that a call means, if it is this owner's."""
        if session_id is None:
            session_id = await self._implied(owner)
        record = await self.find(session_id)
        if record and (record.owner == owner.id or not self._enforce):
            return record
        past = await self.ending_of(session_id)
        raise ended(past.reason) if past and past.owner == owner.id else not_owner()

    async def ending_of(self, session_id: str) -> Ended | None:
        return parse(Ended, await self._store.get(_ended_key(session_id[:MAX_SESSION_ID_LENGTH])))

    async def chosen(self, owner_id: str) -> str | None:
        return await self._store.get(_choice_key(owner_id), cached=True)

    async def choose(self, owner_id: str, session_id: str) -> None:
        await self._store.commit({_choice_key(owner_id): session_id}, ttl=REMEMBER_ENDED_SECONDS)

    async def forget_ended_choice(self, owner_id: str) -> None:
        chosen = await self.chosen(owner_id)
        if chosen and not await self.find(chosen):
            key = _choice_key(owner_id)
            await self._store.commit({key: None}, expect={key: chosen})

    async def remember_ending(self, record: SessionRecord, reason: str, *, expected: bool) -> None:
        """So that the owner's next call says why, even a call that names no session."""
        changes = {
            _ended_key(record.id): Ended(owner=record.owner, reason=reason).model_dump_json()
        }
        if not expected and await self._ids_of(record.owner) == [record.id]:
            changes[_choice_key(record.owner)] = record.id
        await self._store.commit(changes, ttl=REMEMBER_ENDED_SECONDS)

    async def _ids_of(self, owner_id: str) -> list[str]:
        return list((await self._store.scan(_owned_folder(owner_id), cached=True)).values())

    async def _implied(self, owner: Owner) -> str:
        ids = await self._ids_of(owner.id)
        if not owner.must_name_session:
            if chosen := await self.chosen(owner.id):
                return chosen
            if len(ids) == 1:
                return ids[0]
        if not ids:
            advice = "You have none: create one with appium_session_management."
        elif owner.must_name_session:
            advice = (
                "Jobs that share your key may hold others, so pass the id that create gave you."
            )
        else:
            advice = f"Pass one of yours, or select it: {', '.join(ids[:MAX_SESSIONS_NAMED])}."
        raise CallError(ErrorCode.SESSION_REQUIRED, f"This call needs a sessionId. {advice}")


def record_key(session_id: str) -> str:
    return "session/" + key_part(session_id)


def entries(record: SessionRecord) -> Changes:
    """The keys that exist while the session does."""
    return {
        record_key(record.id): record.model_dump_json(),
        _owned_folder(record.owner) + key_part(record.id): record.id,
    }


def _owned_folder(owner_id: str) -> str:
    return f"owned/{key_part(owner_id)}/"


def _choice_key(owner_id: str) -> str:
    return "choice/" + key_part(owner_id)


def _ended_key(session_id: str) -> str:
    return "ended/" + key_part(session_id)
