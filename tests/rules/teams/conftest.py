import pytest

SHOP, BANK = ("key:bot", "key:first", "role:qa"), ("key:second",)
"""`tester` has the role qa."""


async def set_team(lab, name, members=None, **more):
    members = {} if members is None else {"members": list(members)}
    return await lab.caller("admin").call("auth_teams", action="set", name=name, **members, **more)


@pytest.fixture
async def teams(lab):
    """A lab with the teams shop and bank."""
    await set_team(lab, "shop", SHOP)
    await set_team(lab, "bank", BANK)
    return lab
