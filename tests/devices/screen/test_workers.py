import asyncio
import threading

from appium_mcp_devices.interaction.capture import compute


async def test_large_screens_share_one_thread_and_small_ones_take_none():
    threads = await asyncio.gather(*(compute("x" * 500_000, threading.get_ident) for _ in range(8)))
    assert len(set(threads)) == 1
    assert await compute("x", threading.get_ident) == threading.get_ident() != threads[0]


async def test_a_huge_screen_holds_up_no_ordinary_one():
    released = threading.Event()
    huge = asyncio.create_task(compute("x" * 3_000_000, lambda: released.wait(20)))
    await asyncio.sleep(0)
    await compute("x" * 100_000, released.set)
    assert await huge
