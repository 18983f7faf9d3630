import pytest

from appium_mcp_auth import Access, Authorizer, Identity, load_config
from tests.auth.guarded import KEY, variables


def caller(scopes="", roles=""):
    rights = frozenset(scopes.split()), frozenset(roles.split())
    return Identity("key:first", "first", "user", "api_key", *rights)


def levels(identity, tool="tool", action=None, **settings):
    authorizer = Authorizer(load_config(variables(**settings)))
    allowed = (each for each in Access if authorizer.allows(identity, tool, action, each))
    return " ".join(each.name.lower() for each in allowed)


@pytest.mark.parametrize(
    ("identity", "allowed"),
    [
        (caller(), "any_caller"),
        (caller("appium:read"), "any_caller read"),
        (caller("appium:use"), "any_caller read use"),
        (caller("appium:admin"), "any_caller admin"),
        (caller(roles="admin"), "any_caller read use admin approve adb"),
    ],
)
def test_each_access_level_has_its_scope(identity, allowed):
    assert levels(identity) == allowed


def test_the_default_scopes_and_the_admin_role_can_be_changed():
    settings = {"default_scopes": "a,b", "admin_role": "root"}
    assert levels(caller("a appium:use", "admin"), **settings) == "any_caller"
    assert levels(caller("a b"), **settings) == "any_caller read use"
    assert "admin" in levels(caller(roles="root"), **settings)


def test_an_actions_rule_wins_over_its_tools_and_needs_every_scope():
    rules = {"tool_scopes": {"tool": "a", "tool.wipe": ["b", "c"]}}
    assert levels(caller("appium:use appium:read"), action="look", **rules) == ""
    assert levels(caller("a b"), action="wipe", **rules) == ""
    assert "use" in levels(caller("b c"), action="wipe", **rules)


def test_a_rule_for_a_whole_tool_does_not_open_its_admin_actions():
    rules = {"action": "release", "tool_scopes": {"tool": "a"}}
    assert "admin" not in levels(caller("a"), **rules)
    assert "admin" in levels(caller("a appium:admin"), **rules)


async def test_a_former_tool_name_guards_the_action_that_it_became(guard):
    guarded = await guard(tool_scopes={"mobile_clear_app": "appium:wipe"})
    assert await guarded.outcome(KEY, "appium_app_lifecycle", "activate") == "allowed"
    error = await guarded.call(KEY, "appium_app_lifecycle", "clear")
    assert (error.code, error.sign_in_for) == ("insufficient_scope", ())
    assert "appium:wipe" in error.message
