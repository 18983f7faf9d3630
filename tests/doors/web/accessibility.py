"""axe-core's verdict on whatever the browser shows: `await check_accessibility(browser)`."""

from tests.support.programs import node_package

# Text is judged as it ends up, and not halfway through fading in.
# Preloading would add styles, which the pages' security policy refuses.
_AUDIT = """
const fading = document.getAnimations().filter((each) => each.animationName === "appear");
fading.forEach((each) => each.finish());
return axe.run({ preload: false, resultTypes: ["violations"] }).then(({ violations }) =>
  violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)));
"""


async def check_accessibility(browser):
    """Fails with each element that breaks a rule, in the window's present size and colours."""
    if not await browser.run("return 'axe' in window"):
        source = (node_package("axe-core") / "axe.min.js").read_text("utf-8")
        await browser.devtools("Runtime.evaluate", expression=source)
    violations = await browser.run(_AUDIT)
    assert not violations, "\n".join([await browser.run("return location.hash"), *violations])
