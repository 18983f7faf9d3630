"""What a lab with no sessions must not have in its store."""

TRANSIENT = (
    *("pool/lease/", "pool/wait/", "quota/", "port/", "note/"),
    *("session/", "owned/", "running/", "unclaimed/"),
)


async def leftovers(store):
    return [key for folder in TRANSIENT for key in await store.scan(folder)]
