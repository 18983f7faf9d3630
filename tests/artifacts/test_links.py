import base64

import pytest

from appium_mcp.links import KEY_SECONDS, MAX_LINK_SECONDS, LinkRefused, Links

pytestmark = pytest.mark.promise(6)


async def test_any_replica_opens_a_link_until_it_expires_although_keys_rotate(site):
    token = await site.links.seal("view", {"owner": "first"}, 2 * KEY_SECONDS)
    site.clock.now += 2 * KEY_SECONDS - 1
    await site.links.seal("view", {}, 1)
    assert len(set((await site.store.scan("link-keys/")).values())) == 2
    assert await Links(site.store, site.clock, None, None).open("view", token) == {"owner": "first"}
    site.clock.now += 1
    with pytest.raises(LinkRefused):
        await site.links.open("view", token)
    site.clock.now += KEY_SECONDS + MAX_LINK_SECONDS
    assert await site.store.scan("link-keys/") == {}


async def test_a_link_serves_one_purpose_and_cannot_be_changed(site):
    token = await site.links.seal("view", {"owner": "first"}, 60)
    with pytest.raises(LinkRefused):
        await site.links.open("upload", token)
    flipped = [
        token[:at] + ("A" if token[at] > "P" else "z") + token[at + 1 :]
        for at in range(len(token))
        if token[at + 1 : at + 2] not in ".{"  # A part's last character has bits to spare.
    ]
    headers = [b"[]", b"1", b'{"kid":[]}', b'{"kid":1e999}', b'{"kid":"' + b"9" * 400 + b'"}']
    forged = [base64.urlsafe_b64encode(h).decode() + token[token.index(".") :] for h in headers]
    for bad in [*flipped, *forged, "", "....", "é....", "[" * 2000 + "....", token * 100]:
        with pytest.raises(LinkRefused):
            await site.links.open("view", bad)
