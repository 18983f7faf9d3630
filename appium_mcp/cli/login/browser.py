"""Signing in through this machine's browser, which comes back to a loopback port (RFC 8252)."""

import asyncio
import os
import socket
import sys
import threading
import webbrowser

from aiohttp import web
from yarl import URL

from appium_mcp.client.terminal import note
from appium_mcp_auth.sign_in import Attempt, Provider, SignInFailed, Tokens, code_in

WAIT_SECONDS = 10 * 60

_PLAIN = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def has_browser() -> bool:
    """Over SSH, a browser that Python finds is a text one, or is on a screen that nobody sees."""
    if "SSH_CONNECTION" in os.environ:
        return False
    if sys.platform == "linux":
        return not {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"}.isdisjoint(os.environ)
    return True


async def sign_in_by_redirect(provider: Provider, registered: str, *, open_browser: bool) -> Tokens:
    """`registered` is the redirect URI. Without a port in it, any free one is taken."""
    attempt, address = Attempt(), URL(registered)
    try:
        listener = socket.create_server(("127.0.0.1", address.explicit_port or 0))
    except OSError as error:
        raise SignInFailed(
            f"Port {address.port} cannot be opened ({error.strerror}). "
            "Free it, or use --device-code."
        ) from None
    redirect_uri = registered
    if not address.explicit_port:
        redirect_uri = str(address.with_port(listener.getsockname()[1]))
    outcomes: asyncio.Queue[Tokens | SignInFailed] = asyncio.Queue()
    answered = asyncio.Event()

    async def callback(request: web.Request) -> web.Response:
        # Any page can send the browser here, so a stray request must not end the wait.
        if answered.is_set() or not attempt.is_answered_by(request.query):
            text = "This is not the sign-in that the terminal waits for.\n"
            return web.Response(status=400, text=text, headers=_PLAIN)
        answered.set()
        try:
            code = code_in(request.query, provider.metadata)
            outcomes.put_nowait(await provider.redeem(code, attempt, redirect_uri))
        except SignInFailed as failed:
            outcomes.put_nowait(failed)
            return web.Response(
                status=400, text=f"You are not signed in. {failed}\n", headers=_PLAIN
            )
        return web.Response(
            text="You can close this tab, and go back to the terminal.\n", headers=_PLAIN
        )

    app = web.Application()
    app.router.add_get(address.path, callback, allow_head=False)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        url = provider.authorization_url(attempt, redirect_uri)
        note(f"Sign in at this address, in a browser on this machine:\n\n  {url}\n")
        if open_browser:  # Some launchers do not return until the browser is closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        outcome = await asyncio.wait_for(outcomes.get(), WAIT_SECONDS)
    except TimeoutError:
        raise SignInFailed(f"No answer came in {WAIT_SECONDS // 60} minutes.") from None
    finally:
        await runner.cleanup()
    if isinstance(outcome, SignInFailed):
        raise outcome
    return outcome
