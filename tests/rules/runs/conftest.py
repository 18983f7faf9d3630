from tests.rules.teams.conftest import teams  # noqa: F401
