"""Tags and config.yaml as people type them choose the flows that were meant, or are refused."""

from pathlib import Path

import pytest

from appium_mcp.flows.workspace import read_workspace
from tests.flows.conftest import HEADER, run, write

pytestmark = pytest.mark.promise(40)


def workspace(config="", tags="[danger, slow]", **chosen):
    write("w/wipe.yaml", "- back", f"tags: {tags}\n{HEADER}")
    write("w/look.yaml", "- back", f"tags: [smoke]\ndescription: Only looks\n{HEADER}")
    write("w/checkout/pay.yaml", "- back")
    write("w/config.yaml", config, "")
    return read_workspace([Path("w")], **chosen)


def names(read):
    assert not read.unreadable
    return sorted(flow.name for flow in read.flows)


@pytest.mark.parametrize(
    "tags",
    [
        "danger, slow",
        "slow danger",
        "slow;danger",
        "['slow, danger']",
        "[Danger]",
        "'@danger'",
        "\n- a\n  - danger",
    ],
)
def test_a_tag_leaves_its_flow_out_however_it_is_written(tags):
    assert names(workspace(tags=tags, exclude_tags=["danger"])) == ["look"]


@pytest.mark.parametrize(
    ("config", "chosen"),
    [
        ("flows: ['**/*.yaml']", "look pay wipe"),
        ("flows: ['{look,checkout/pay}.yaml']", "look pay"),
        ("flows: ['[!w]*']", "look"),
        ("excludeTags: SLOW, smoke\nflows: '**'", "pay"),
        ("executionOrder: {flowsOrder: [look, wipe, look]}", "look wipe"),
        ("includeTags:\nexecutionOrder:\n  flowsOrder:\n", "look wipe"),
    ],
)
def test_a_configuration_means_what_was_meant(config, chosen):
    assert names(workspace(config)) == chosen.split()


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("flows:\n- '*'\n- Checkout/*", ":3: Checkout/* matches no file. Did you mean checkout/*?"),
        ("flows: ['*', checkout]", ":1: checkout matches no file. Did you mean checkout/*?"),
        ("flows: '*, checkout/*'", "matches no file"),
        ("flows: ['**', '!chekout/*']", "!chekout/* matches no file"),
        ("flows:\n- '**'\n- !wipe.yaml", ":3: YAML drops !wipe.yaml"),
        ("flows: '*'\nexclude_tags: danger", ":2: exclude_tags is not a key"),
        ("flow: '**'", "Did you mean flows?"),
        ("flowsOrder: [look]", "under executionOrder"),
        ("executionOrder:\n  flowOrder: [look]", ":2: it has no option executionOrder.flowOrder"),
        ("executionOrder:\n  flowsOrder:\n  - Look", ":3: flowsOrder names Look"),
        ("excludeTags:\n- dangr", ":2: excludeTags names dangr, and no flow has that tag"),
        ("includeTags: [smoke, nightly]", "includeTags names nightly"),
        ("platform: {ios: {snapshotKeyHonorModalViews: true}}", "always reads as with false"),
        ("platform: {iOS: {disableAnimations: true}}", "it has no option platform.iOS"),
        ("flows: ['!wipe.yaml']", ":1: flows chooses nothing"),
        ("flows: '*'\n---\nexcludeTags: danger", "one set of keys"),
    ],
)
def test_a_mistake_in_a_configuration_is_refused_with_its_line(config, said):
    [error] = workspace(config).unreadable
    assert str(error).startswith("w/config.yaml:") and said in str(error)


@pytest.mark.parametrize("flag", ["include_tags", "exclude_tags"])
def test_a_tag_that_no_flow_has_is_refused(flag):
    [error] = workspace(**{flag: ["smoke", "dangr"]}).unreadable
    assert "dangr, and no flow has that tag. Did you mean danger?" in str(error)


@pytest.mark.parametrize("name", ["confg.yaml", ".config.yml", "maestro.yaml"])
def test_a_configuration_under_another_name_is_not_passed_over(name):
    workspace("excludeTags: danger")
    other = Path("w/config.yaml").rename(f"w/{name}")
    [error] = read_workspace([Path("w")]).unreadable
    assert str(error).startswith(f"w/{name}:1: Only config.yaml is read")
    assert names(read_workspace([Path("w")], config=other)) == ["look"]


def test_a_flow_in_a_subfolder_that_nothing_runs_is_named():
    [remark] = workspace().remarks
    assert remark.startswith("Nothing runs w/checkout/pay.yaml.")
    assert not workspace("flows: '*'").remarks
    write("w/buy.yaml", "- runFlow: checkout/pay.yaml")
    assert not workspace().remarks


async def test_check_takes_a_configuration_and_counts_only_flows(lab):
    workspace()
    write("ci.yaml", "includeTags: smok", "")
    ran = await run(lab, "--check", "w", "--config=ci.yaml")
    assert ran.status == 2 and ran.err.endswith("Did you mean smoke?\n")


async def test_a_configuration_reaches_the_run_and_no_file_replaces_another(lab):
    config = "testOutputDir: out\nplatform: {android: {disableAnimations: true}}\nbaselineBranch: a"
    write("w/config.yaml", config, "")
    write("w/a.yaml", "- launchApp\n- takeScreenshot: shot")
    write("w/b.yaml", "- pressKey: home\n- takeScreenshot: shot")
    ran = await run(lab, "w", "--device=android-0")
    assert ran.status == 0 and "config.yaml:3: baselineBranch has no effect" in ran.err
    first, second = (Path(f"out/android-0/{name}.png").read_bytes() for name in ("shot", "shot-2"))
    assert first != second
    assert any("disableWindowAnimation" in str(each) for each in lab.appium.requests)
