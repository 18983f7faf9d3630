"""Starting the services, keeping house while they run, and stopping them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import structlog

from appium_mcp.artifacts.files import PUBLISH_EVERY_SECONDS
from appium_mcp.artifacts.ledger import ARTIFACT_MIGRATION
from appium_mcp.rules.record.step_log import TRACE_MIGRATION
from appium_mcp.rules.secrets import KEY_REMEDY
from appium_mcp.rules.services import Services
from appium_mcp.server.sockets import GRACE_SECONDS
from appium_mcp_base.hooks import Hooks, Host
from appium_mcp_devices.lab.migrations import KNOWN_PHONES_MIGRATION
from appium_mcp_store import StoreUnavailable
from appium_mcp_store.migration import MigrationStep, migrate

Chore = Callable[[], Awaitable[object]]
log = structlog.get_logger()


def chores(services: Services) -> list[tuple[float, Chore]]:
    """What is done again and again, with the seconds in between."""
    return [
        (1, services.store.sweep),
        *((1, chore) for chore in services.lab.chores),
        (1, services.checkups.run_once),
        (1, services.eviction.evict_blocked),
        (1, services.eviction.evict_revoked),
        (1, services.hosts.drop_dead_links),
        (1, services.tasks.recover_orphans),
        (1, services.traces.flush),
        (1, services.acquisition.renewals.end_lapsed),
        (1, services.artifacts.files.clear_unfinished),
        (5, services.acquisition.unclaimed.expire),
        (5, services.history.file_leftovers),
        (5, services.run_reporting.end_silent),
        (5, services.secrets.forget_old),
        (5, services.alerts.look),
        (PUBLISH_EVERY_SECONDS, services.publish_artifact_place),
        (60, services.artifacts.files.sweep),
        (60, services.history.remove_old),
        (60, services.run_reporting.remove_old),
    ]


async def migration_steps(services: Services) -> list[MigrationStep]:
    """What a store of an earlier format needs, in order."""
    return [
        *await services.lab.migration_steps(),
        TRACE_MIGRATION,
        ARTIFACT_MIGRATION,
        *KNOWN_PHONES_MIGRATION,
    ]


@asynccontextmanager
async def running(services: Services, plugins: Sequence[Hooks]) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        stack.push_async_callback(services.store.close)
        await services.store.connect()
        await migrate(services.store, await migration_steps(services))
        if unreadable := await services.secrets.stored.unreadable():
            log.error(f"{unreadable} {KEY_REMEDY}")  # It still starts: most callers type no secret.
        host = Host(services.store, services.settings.store, services.clock)
        for plugin in plugins:
            await plugin.start(host)
            stack.push_async_callback(plugin.stop)
        stack.push_async_callback(services.lab.stop)
        stack.push_async_callback(_once, services.traces.flush)
        await services.hosts.streams.start()
        await services.lab.start()
        await services.tasks.start()
        loops = [asyncio.create_task(_repeat(*chore)) for chore in chores(services)]
        stack.push_async_callback(_cancel, loops)
        # The heartbeat goes on until the last work has finished, or a peer would take it over.
        stack.push_async_callback(services.lab.finish_work, GRACE_SECONDS)
        yield


async def _repeat(seconds: float, chore: Chore) -> None:
    """Each chore has a loop of its own, so that a slow one holds up no other."""
    failing = False
    while True:
        try:
            await chore()
            failing = False
        except StoreUnavailable as error:
            if not failing:
                log.error("the store does not answer", chore=chore.__name__, cause=str(error))
            failing = True
        except Exception:
            log.exception("upkeep failed", chore=chore.__name__)
        await asyncio.sleep(seconds)


async def _once(chore: Chore) -> None:
    with suppress(StoreUnavailable):
        await chore()


async def _cancel(loops: list[asyncio.Task[None]]) -> None:
    for loop in loops:
        loop.cancel()
    await asyncio.wait(loops)
