"""An issuer that tests can rotate, slow down and break. It records what it is sent."""

import asyncio
import contextlib
import functools
import json
import time

import jwt
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

AUDIENCE = "https://phones.example.com/sse"


@functools.cache
def private_key(name):
    if name.startswith("ec"):
        return ec.generate_private_key(ec.SECP256R1())
    if name.startswith("ed"):
        return ed25519.Ed25519PrivateKey.generate()
    return rsa.generate_private_key(65537, 1024 if name == "short" else 2048)


def public_jwk(name):
    algorithm = jwt.get_algorithm_by_name({"ec": "ES256", "ed": "EdDSA"}.get(name[:2], "RS256"))
    return {**algorithm.to_jwk(private_key(name).public_key(), as_dict=True), "kid": name}


class Issuer:
    def __init__(self, clock):
        self.clock = clock
        self.published = ["rsa-1"]
        self.opaque = {}
        self.requests = []
        self.answers = {}
        """By path, a function that makes the response in place of the usual one."""
        self.down = False
        self.asked, self.open = asyncio.Event(), asyncio.Event()
        self.open.set()

    def entry(self, **more):
        return {"issuer": self.url, "audience": AUDIENCE, **more}

    def introspecting_entry(self, **more):
        endpoint = {"url": f"{self.url}/introspect", "clientId": "lab", "clientSecret": "s:ecret"}
        return self.entry(introspection=endpoint, **more)

    def claims(self, **changes):
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "first", "scope": "appium:use"}
        claims = {**usual, "exp": int(self.clock()) + 86_400, **changes}
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, key="rsa-1", algorithm="RS256", header=None, **changes):
        payload = json.dumps(self.claims(**changes)).encode()
        header = {"kid": key} if header is None else header
        return jwt.PyJWS().encode(payload, private_key(key), algorithm, header)

    def count(self, path):
        return sum(asked == path for asked, _ in self.requests)

    async def handle(self, request):
        self.requests.append((request.path, f"{request.headers} {await request.text()}"))
        self.asked.set()
        await self.open.wait()
        if self.down:
            raise web.HTTPServiceUnavailable
        if request.path in self.answers:
            return self.answers[request.path]()
        match request.path:
            case "/.well-known/openid-configuration":
                return web.json_response({"issuer": self.url, "jwks_uri": f"{self.url}/jwks"})
            case "/jwks":
                return web.json_response({"keys": [public_jwk(name) for name in self.published]})
            case "/introspect":
                claims = self.opaque.get((await request.post())["token"])
                return web.json_response({"active": claims is not None, **(claims or {})})
        raise web.HTTPNotFound


@contextlib.asynccontextmanager
async def running_issuer(clock=time.time):
    issuer, app = Issuer(clock), web.Application()
    app.router.add_route("*", "/{path:.*}", issuer.handle)
    async with TestServer(app) as server:
        issuer.url = f"http://127.0.0.1:{server.port}"
        try:
            yield issuer
        finally:
            issuer.open.set()
