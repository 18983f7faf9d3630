"""Text that the store holds but cannot read. A key is 32 bytes, in base64url.

jwcrypto is imported on first use, because it adds much to start-up.
"""

import secrets
from dataclasses import dataclass

from appium_mcp_auth.key_record import sha256_hex
from appium_mcp_store import Store


@dataclass
class BearersTexts:
    """Each is found and opened by a key that only its bearer has, in a cookie or a link."""

    store: Store
    folder: str

    async def put(self, text: str, seconds: float, key: str | None = None) -> str:
        """Gives the key, which is a new one unless a text is being replaced."""
        key = key or secrets.token_urlsafe(32)
        changes = {self.folder + sha256_hex(key): encrypt(text, key)}
        await self.store.commit(changes, ttl=max(1, seconds))
        return key

    async def get(self, key: str) -> str | None:
        stored = await self.store.get(self.folder + sha256_hex(key))
        return None if stored is None else decrypt(stored, key)

    async def remove(self, key: str) -> None:
        await self.store.commit({self.folder + sha256_hex(key): None})


def encrypt(text: str, key: str) -> str:
    from jwcrypto.jwe import JWE
    from jwcrypto.jwk import JWK

    encrypted = JWE(text, '{"alg":"dir","enc":"A256GCM"}')
    encrypted.add_recipient(JWK(kty="oct", k=key))
    return encrypted.serialize(compact=True)


def decrypt(stored: str, key: str) -> str:
    """Raises JWException for another key, or for a text that was changed."""
    from jwcrypto.jwe import JWE
    from jwcrypto.jwk import JWK

    encrypted = JWE()
    encrypted.deserialize(stored, JWK(kty="oct", k=key))
    return bytes(encrypted.payload).decode()
