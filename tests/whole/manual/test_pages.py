"""The manual, held to the product."""

import re

import pytest

from appium_mcp.settings import VARIABLES
from appium_mcp_auth.config import AuthConfig, variable
from appium_mcp_base.errors import ErrorCode
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BESIDE_CODE = [ROOT / "benchmarks" / "README.md", ROOT / "tests" / "README.md"]


def page(name):
    return (ROOT / "docs" / name).read_text()


def sources(*folders):
    return "\n".join(
        path.read_text()
        for folder in folders
        for path in (ROOT / folder).rglob("*.py")
        if "node_modules" not in path.parts
    )


def test_every_promise_has_a_test_and_every_mark_a_promise():
    promised = re.findall(r"^(\d+)\. ", page("security.md"), re.MULTILINE)
    marks = re.findall(r"pytest\.mark\.promise\(([\d, ]+)\)", sources("tests"))
    assert promised == sorted(set(promised), key=int)
    assert {number.strip() for mark in marks for number in mark.split(",")} == set(promised)


@pytest.mark.parametrize("path", PAGES + BESIDE_CODE, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    prose = re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    assert [
        path.name for path in PAGES[1:] if str(path.relative_to(ROOT)) not in PAGES[0].read_text()
    ] == []


def test_every_variable_is_described():
    described = page("configuration.md")
    for name in (*VARIABLES.values(), *map(variable, AuthConfig.model_fields)):
        assert re.sub("^APPIUM_MCP_(AUTH_)?", "", name) + "`" in described


def test_every_error_code_of_a_tool_is_described():
    codes = set(ErrorCode)
    of_links = {"already_uploaded", "link_expired", "not_found"}
    assert {code for code in codes - of_links if f"`{code}`" not in page("results.md")} == set()
