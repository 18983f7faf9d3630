"""Opening a page in a browser, and clearing what a site has stored."""

from selenium.webdriver.remote.command import Command
from yarl import URL

from appium_mcp_base.errors import CallError, ErrorCode
from appium_mcp_devices.session import Session

_CLEAR_STORAGE = """
return (async () => {
  localStorage.clear();
  sessionStorage.clear();
  for (const {name} of await indexedDB.databases()) indexedDB.deleteDatabase(name);
  for (const name of await window.caches?.keys() ?? []) await caches.delete(name);
  const workers = await navigator.serviceWorker?.getRegistrations() ?? [];
  for (const worker of workers) await worker.unregister();
})();
"""


async def open_page(session: Session, url: str) -> str:
    """Gives the address at which the browser ended up, after any redirects."""
    await session.driver.execute(Command.GET, {"url": url})
    return str(await session.driver.execute(Command.GET_CURRENT_URL))


async def clear_site(session: Session, url: str) -> str:
    """Only a page of the site itself may do it, so it must be open. Gives its origin."""
    try:
        origin = str(URL(url).origin())
    except ValueError:
        message = "'url' must be a site's address, such as https://shop.example."
        raise CallError(ErrorCode.INVALID_ARGUMENTS, message) from None
    if not str(await session.driver.execute(Command.GET_CURRENT_URL)).startswith(f"{origin}/"):
        message = f"The page that is open is not of {origin}. Open one that stays there."
        raise CallError(ErrorCode.EFFECT_ABSENT, message)
    await session.driver.execute(Command.W3C_EXECUTE_SCRIPT, {"script": _CLEAR_STORAGE, "args": []})
    await session.driver.execute(Command.DELETE_ALL_COOKIES)
    return origin
