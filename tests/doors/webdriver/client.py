"""A bare WebDriver client, which sends a path exactly as it is written."""

from dataclasses import dataclass

import aiohttp
from yarl import URL

from tests.support.lab import token


@dataclass
class Answer:
    status: int
    value: object
    headers: object

    @property
    def error(self):
        return self.value.get("error") if isinstance(self.value, dict) else None

    @property
    def message(self):
        return self.value["message"]


@dataclass
class Suite:
    http: aiohttp.ClientSession
    base: str
    headers: dict
    session_id: str | None = None

    @classmethod
    def of(cls, lab, name="first", base=None):
        headers = {"Authorization": f"Bearer {token(name)}"} if name else {}
        return cls(lab.http, base or lab.origin, headers)

    async def send(self, method, path, body=None):
        url = URL(f"{self.base}/{path}", encoded=True)
        body = {} if body is None and method == "POST" else body
        async with self.http.request(method, url, json=body, headers=self.headers) as response:
            return Answer(response.status, (await response.json())["value"], response.headers)

    async def try_to_start(self, platform="Android", capabilities=(), **options):
        asked = {"platformName": platform, "lab:options": options, **dict(capabilities)}
        return await self.send("POST", "session", {"capabilities": {"alwaysMatch": asked}})

    async def start(self, *arguments, **options):
        answer = await self.try_to_start(*arguments, **options)
        assert not answer.error, answer.message
        self.session_id = answer.value["sessionId"]
        return answer.value["capabilities"]

    async def attempt(self, method, command="", body=None):
        return await self.send(method, f"session/{self.session_id}/{command}".rstrip("/"), body)

    async def command(self, method, command="", body=None):
        answer = await self.attempt(method, command, body)
        assert answer.status == 200, answer.value
        return answer.value

    async def script(self, script, **arguments):
        return await self.attempt("POST", "execute/sync", {"script": script, "args": [arguments]})

    async def find(self, name):
        found = await self.command("POST", "element", {"using": "accessibility id", "value": name})
        return f"element/{next(iter(found.values()))}"

    async def sign_in(self):
        for field, text in {"username": "first", "password": "open sesame"}.items():
            await self.command("POST", f"{await self.find(field)}/value", {"text": text})
        await self.command("POST", f"{await self.find('sign-in')}/click")
