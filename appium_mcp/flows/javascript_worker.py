"""The process that runs one flow's JavaScript: a request a line in, an answer a line out."""

import faulthandler
import json
import sys
from pathlib import Path
from typing import Any

import quickjs

from appium_mcp.flows.fake_data import fake

MAX_MEMORY_BYTES = 128 * 2**20
MAX_BODY_BYTES = 16 * 2**20
MAX_REDIRECTS = 20
HTTP_SECONDS = 50


def _send(url: str, options: dict[str, Any], folder: str | None) -> dict[str, object]:
    """As OkHttp does: it follows redirects, and gives the headers' names in lower case."""
    import requests

    body, form = options.get("body"), options.get("multipartForm")
    if not isinstance(body, str | None):
        raise ValueError("A request's body must be text. Use JSON.stringify.")
    with requests.Session() as session:
        session.max_redirects = MAX_REDIRECTS
        try:
            got = session.request(
                str(options.get("method", "GET")).upper(),
                url,
                headers={name: _text(value) for name, value in options.get("headers", {}).items()},
                data=None if form or body is None else body.encode(),
                files=form and {name: _part(value, folder) for name, value in form.items()},
                auth=lambda request: request,  # Or ~/.netrc would replace the script's own header.
                timeout=HTTP_SECONDS,
                stream=True,
            )
            content = got.raw.read(MAX_BODY_BYTES + 1, decode_content=True)
        except OSError as error:
            raise ValueError(f"The request failed: {error}") from None
    if len(content) > MAX_BODY_BYTES:
        raise ValueError(f"The answer has over {MAX_BODY_BYTES:,} bytes.")
    has_charset = "charset" in got.headers.get("content-type", "").lower()
    return {
        "ok": 200 <= got.status_code < 300,
        "status": got.status_code,
        "body": content.decode((has_charset and got.encoding) or "utf-8", errors="replace"),
        "headers": {name.lower(): ",".join(got.raw.headers.getlist(name)) for name in got.headers},
    }


def _part(value: Any, folder: str | None) -> tuple[Any, ...]:
    if not isinstance(value, dict) or "filePath" not in value:
        return None, _text(value)
    path = Path(value["filePath"])
    if folder and (folder / path).exists():
        path = folder / path
    return path.name, path.read_bytes(), value.get("mediaType")


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _host(name: str, arguments: str) -> str:
    try:
        given = json.loads(arguments)
        value = _send(*given) if name == "send" else fake(*given)
        return json.dumps({"value": value}, default=str)
    except Exception as error:  # It becomes an exception in the script.
        return json.dumps({"error": str(error)})


def main(seconds: float) -> None:
    context: Any = quickjs.Context()
    context.set_memory_limit(MAX_MEMORY_BYTES)
    context.add_callable("__host", _host)
    prelude = Path(__file__).with_name("javascript_prelude.js").read_text("utf-8")
    context.eval(f"(() => {{ {prelude} }})()")
    start, finish = context.get("__start"), context.get("__finish")
    for line in sys.stdin.buffer:
        # This watchdog needs no interpreter, so it also ends a script whose runner has died.
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            try:
                start(line.decode())
            finally:  # What a failed script left waiting must not run as part of the next.
                while context.execute_pending_job():
                    pass
            answer = finish()
        except quickjs.JSException as error:
            answer = json.dumps({"error": str(error).partition("\n")[0][:1000]})
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.buffer.write(answer.encode() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(float(sys.argv[1]))
