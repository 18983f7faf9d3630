"""What a run's reporter and the lab agree on."""

import hashlib

LONGEST_NAME, LONGEST_REASON = 300, 400
LONGEST_COMMIT, LONGEST_BRANCH, LONGEST_URL = 64, 100, 300
WEB_URL = r"^https?://[!-~]+$"
"""The pages link to it, so it can be no script."""
RESULTS_AT_ONCE = 200
ALIVE_EVERY_SECONDS = 15
BUNDLE, VIDEO = "evidence.zip", "video.mp4"


def fitted_name(name: str) -> str:
    """Names that differ only past the limit stay apart."""
    name = fitted(name, None)
    if len(name) <= LONGEST_NAME:
        return name
    return f"{name[: LONGEST_NAME - 9]}…{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def fitted(text: str, most: int | None = LONGEST_REASON) -> str:
    """A file's name may hold bytes that are no text, which JSON cannot carry."""
    return text[:most].encode(errors="replace").decode()
