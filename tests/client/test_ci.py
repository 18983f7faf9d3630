import pytest

from appium_mcp.client.ci import ci_facts

SHA = "0123456789abcdef0123456789abcdef01234567"
GITHUB = {
    "GITHUB_ACTIONS": "true",
    "GITHUB_SHA": SHA,
    "GITHUB_HEAD_REF": "",
    "GITHUB_REF_NAME": "main",
    "GITHUB_SERVER_URL": "https://github.com",
    "GITHUB_REPOSITORY": "acme/shop",
    "GITHUB_RUN_ID": "7",
}
ON_MAIN = {"commit": SHA, "branch": "main", "ciUrl": "https://github.com/acme/shop/actions/runs/7"}


@pytest.mark.parametrize(
    ("environment", "facts"),
    [
        (GITHUB, ON_MAIN),
        (GITHUB | {"GITHUB_HEAD_REF": "fix/pay"}, ON_MAIN | {"branch": "fix/pay"}),
        ({"GIT_COMMIT": SHA, "BUILD_URL": "https://ci.example/1"}, {}),
        ({"BUILDKITE": "true", "BUILDKITE_COMMIT": "HEAD"}, {}),
        ({"JENKINS_URL": "x", "BUILD_URL": "javascript:alert(1)"}, {}),
        ({"BITBUCKET_BUILD_NUMBER": "3"}, {}),
        ({"TF_BUILD": "True", "BUILD_SOURCEBRANCH": "refs/heads/a/b"}, {"branch": "a/b"}),
    ],
)
def test_only_what_a_ci_system_has_said_is_told(environment, facts):
    assert ci_facts(environment) == facts
