"""Telling a caller where the recording went that a delete or a restart cut short."""

from appium_mcp.toolkit import Context, Result


async def with_recording(
    context: Context, result: Result, owner_id: str, artifact_id: str | None
) -> Result:
    if artifact_id is None:
        lost = "The recording that was under way could not be saved."
        return Result(f"{result.text}\n{lost}", verified=result.verified)
    artifacts = context.services.artifacts
    url = await artifacts.link_to(context.identity, await artifacts.find(owner_id, artifact_id))
    text = f"{result.text}\nScreen recording saved to: {url}\nIt is {artifact_id}."
    data = {"text": text, "url": url, "artifactId": artifact_id}
    return Result(text, data, verified=result.verified)
