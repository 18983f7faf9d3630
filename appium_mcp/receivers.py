"""Sending messages to Apprise's URLs. Each has its own thread, so a dead one delays nothing."""

import logging
import queue
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from apprise import Apprise

TITLE = "Device lab"
MAX_WAITING = 100
"""For one receiver. Later messages are dropped."""
RETRIES, RETRY_SECONDS = 10, 20
"""The most that Apprise allows. It leaves out a URL's targets that have had the message."""
_MARKUP = re.compile(r"[^\w .,:;'\"()/%+=?@-]|(?<=:)//|@(?=everyone|here|channel|all|room)|^@")


def inert(text: str) -> str:
    """Somebody's words, without what a chat service would take for a mention, a link or markup."""
    return " ".join(_MARKUP.sub(" ", text[:200]).replace(" @", " ").split())


def check_receiver(url: str) -> str:
    """Its error never quotes the URL, which is a credential."""
    if not _apprise_for(url):
        raise ValueError("must be a URL that Apprise knows, such as slack://… or mailto://…")
    return url


def _apprise_for(url: str) -> "Apprise":
    """Apprise loads a hundred services, which a lab with no alerts is spared."""
    from apprise import Apprise, AppriseAsset

    logging.getLogger("apprise").propagate = False  # Its lines quote URLs, tokens and all.
    asset = AppriseAsset(
        http_redirects=False,  # One would take the alert to an address that no admin has named.
        default_service_retry=RETRIES,
        default_service_wait=RETRY_SECONDS,
        service_timeout=0,  # With one, Apprise sends in a thread that a stopping server waits for.
    )
    return Apprise([url], asset=asset)


@dataclass
class Receivers:
    _waiting: dict[str, queue.Queue[str]] = field(default_factory=dict)

    def send(self, url: str, text: str) -> None:
        if url not in self._waiting:
            self._waiting[url] = queue.Queue(MAX_WAITING)
            threading.Thread(target=_deliver, args=(url, self._waiting[url]), daemon=True).start()
        with suppress(queue.Full):
            self._waiting[url].put_nowait(text)


def _deliver(url: str, waiting: queue.Queue[str]) -> None:
    import structlog  # The settings import this module, and every command imports them.

    receiver, log = _apprise_for(url), structlog.get_logger()
    for text in iter(waiting.get, None):
        if not receiver.notify(text, TITLE, body_format="text"):
            log.warning("an alert was not delivered", service=url.partition(":")[0], text=text)
