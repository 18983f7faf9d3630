"""The commit, the branch and the page of the CI job that a run is part of."""

import re
from collections import defaultdict
from collections.abc import Mapping

from appium_mcp_base.run_limits import LONGEST_BRANCH, LONGEST_COMMIT, LONGEST_URL, WEB_URL, fitted

# By the variable that each system sets: its commit, its branch and its page. The first of several
# that is set counts, and so a pull request gives its own branch.
_SYSTEMS = {
    "GITHUB_ACTIONS": (
        "GITHUB_SHA",
        "GITHUB_HEAD_REF GITHUB_REF_NAME",
        "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}",
    ),
    "GITLAB_CI": ("CI_COMMIT_SHA", "CI_COMMIT_REF_NAME", "{CI_JOB_URL}"),
    "CIRCLECI": ("CIRCLE_SHA1", "CIRCLE_BRANCH", "{CIRCLE_BUILD_URL}"),
    "BUILDKITE": ("BUILDKITE_COMMIT", "BUILDKITE_BRANCH", "{BUILDKITE_BUILD_URL}"),
    "BITRISE_IO": (
        "GIT_CLONE_COMMIT_HASH BITRISE_GIT_COMMIT",
        "BITRISE_GIT_BRANCH",
        "{BITRISE_BUILD_URL}",
    ),
    "JENKINS_URL": ("GIT_COMMIT", "CHANGE_BRANCH BRANCH_NAME GIT_BRANCH", "{BUILD_URL}"),
    "TF_BUILD": (
        "BUILD_SOURCEVERSION",
        "SYSTEM_PULLREQUEST_SOURCEBRANCH BUILD_SOURCEBRANCH",
        "{SYSTEM_COLLECTIONURI}{SYSTEM_TEAMPROJECTID}/_build/results?buildId={BUILD_BUILDID}",
    ),
    "BITBUCKET_BUILD_NUMBER": (
        "BITBUCKET_COMMIT",
        "BITBUCKET_BRANCH",
        "https://bitbucket.org/{BITBUCKET_REPO_FULL_NAME}/pipelines/results/{BITBUCKET_BUILD_NUMBER}",
    ),
}


def ci_facts(environment: Mapping[str, str]) -> dict[str, str]:
    """As `appium_runs` takes them. What the lab would refuse is left out, and stops no run."""
    system = next((names for mark, names in _SYSTEMS.items() if environment.get(mark)), None)
    if system is None:
        return {}
    commit, branch = (
        next(filter(None, map(environment.get, names.split())), "") for names in system[:2]
    )
    # One that is missing leaves a space, which no URL has.
    url = system[2].format_map(defaultdict(lambda: " ", environment))
    facts = {
        # Buildkite gives HEAD for a build that was started by hand.
        "commit": re.fullmatch(f"[0-9a-fA-F]{{7,{LONGEST_COMMIT}}}", commit) and commit,
        "branch": fitted(branch.removeprefix("refs/heads/"), LONGEST_BRANCH),
        "ciUrl": len(url) <= LONGEST_URL and re.fullmatch(WEB_URL, url) and url,
    }
    return {name: value for name, value in facts.items() if value}
