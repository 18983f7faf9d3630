"""What `config` prints for an Appium suite. Suites are committed, so none has a key in it."""

import json
from collections.abc import Callable
from typing import Literal, NamedTuple

from yarl import URL

from appium_mcp_base.errors import ConfigError

SuiteClient = Literal["python", "webdriverio", "java", "robot"]

_CREATE_MINUTES = 15
"""The default wait in the queue and the longest start, for clients that limit a whole request."""


def webdriver_url(any_url_of_the_lab: str) -> URL:
    try:
        url = URL(any_url_of_the_lab).origin() / "wd/hub"
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https"):
        raise ConfigError(["The lab's URL must be like https://phones.example.com."])
    return url


def _python(url: URL) -> str:
    return f"""\
import os
import sys

from appium import webdriver
from appium.options.common import AppiumOptions
from appium.webdriver.client_config import AppiumClientConfig
from selenium.webdriver.remote.client_config import AuthType

drivers = []


class LabDriver(webdriver.Remote):
    def report(self, status, test):
        try:
            self.execute_script("lab: result", {{"status": status, "name": test}})
        except Exception as error:  # The test's own outcome stands.
            print(f"The lab did not get the result of {{test}}: {{error}}", file=sys.stderr)

    def quit(self):
        if self in drivers:
            drivers.remove(self)
        super().quit()


def connect(capabilities):
    url, token = "{url}", os.environ["APPIUM_MCP_TOKEN"]
    config = AppiumClientConfig(url, auth_type=AuthType.BEARER, token=token)
    options = AppiumOptions().load_capabilities(capabilities)
    drivers.append(driver := LabDriver(url, options=options, client_config=config))
    return driver


def pytest_runtest_logreport(report):
    status = report.outcome
    if report.passed and report.when != "call":
        status = "running" if report.when == "setup" else None
    for driver in drivers if status else ():
        driver.report(status, report.nodeid)"""


def _webdriverio(url: URL) -> str:
    return f"""\
export const lab = {{
  protocol: "{url.scheme}",
  hostname: {json.dumps(url.host_subcomponent)},
  port: {url.port},
  path: "{url.path}",
  // Not `user` and `key`, which go only with the new session.
  headers: {{ Authorization: `Bearer ${{process.env.APPIUM_MCP_TOKEN}}` }},
  connectionRetryTimeout: {_CREATE_MINUTES} * 60_000, // It includes the wait for a phone.
  connectionRetryCount: 0, // A tap must not be sent twice.
}};

export class LabResults {{
  before(capabilities, specs, browser) {{
    this.report = (status, name) => browser.executeScript("lab: result", [{{ status, name }}]);
  }}
  beforeTest(test) {{
    return this.report("running", test.title ?? test.fullName);
  }}
  afterTest(test, context, {{ passed, skipped }}) {{
    const status = skipped ? "skipped" : passed ? "passed" : "failed";
    return this.report(status, test.title ?? test.fullName);
  }}
  afterHook(hook, context, {{ error, skipped }}) {{
    if (error && !skipped) return this.report("failed", hook?.title);
  }}
  afterScenario({{ pickle, result }}) {{
    const status = {{ PASSED: "passed", SKIPPED: "skipped" }}[result.status] ?? "failed";
    return this.report(status, pickle.name);
  }}
}}"""


def _java(url: URL) -> str:
    return f"""\
String bearer = "Bearer " + System.getenv("APPIUM_MCP_TOKEN");
AppiumClientConfig lab = AppiumClientConfig.defaultConfig()
    .baseUri(URI.create("{url}"))
    .readTimeout(Duration.ofMinutes({_CREATE_MINUTES})) // It includes the wait for a phone.
    .withFilter(next -> request -> next.execute(request.setHeader("Authorization", bearer)));
AndroidDriver driver = new AndroidDriver(lab, options); // Or IOSDriver.

// In a JUnit 5 test class. It runs before @AfterEach quits the driver.
@RegisterExtension
final AfterTestExecutionCallback labResult = test -> {{
  String status = test.getExecutionException()
      .map(thrown -> thrown instanceof TestAbortedException ? "skipped" : "failed")
      .orElse("passed");
  driver.executeScript("lab: result", Map.of("status", status, "name", test.getDisplayName()));
}};

// With TestNG, call this first in an @AfterMethod that takes an ITestResult.
void reportToLab(ITestResult test) {{
  boolean skipped = test.getStatus() == ITestResult.SKIP;
  String status = skipped ? "skipped" : test.isSuccess() ? "passed" : "failed";
  driver.executeScript("lab: result", Map.of("status", status, "name", test.getName()));
}}"""


def _robot(url: URL) -> str:
    """AppiumLibrary takes a login only in the URL, and checks no certificate unless told to."""
    address = str(url).replace("://", "://robot:%{APPIUM_MCP_TOKEN}@")
    return f"""\
*** Settings ***
Library    AppiumLibrary

*** Keywords ***
Open Lab Application
    [Arguments]    &{{capabilities}}
    Open Application    {address}
    ...    ignore_certificates=${{False}}    &{{capabilities}}

Report To Lab
    [Documentation]    For a test's teardown, while its application is still open.
    ${{statuses}}=    Create Dictionary    PASS=passed    FAIL=failed    SKIP=skipped
    Run Keyword And Warn On Failure    AppiumLibrary.Execute Script    lab: result
    ...    status=${{statuses}}[${{TEST STATUS}}]    name=${{TEST NAME}}

Close Lab Applications
    Report To Lab
    Close All Applications"""


class Setup(NamedTuple):
    write: Callable[[URL], str]
    where: str


SETUPS: dict[str, Setup] = {
    "python": Setup(
        _python,
        "Save this as lab.py, call its connect in place of webdriver.Remote, "
        'put `pytest_plugins = ["lab"]` in conftest.py',
    ),
    "webdriverio": Setup(
        _webdriverio,
        "Save this as lab.mjs, put `...lab` last in wdio.conf.js "
        "and `[LabResults, {}]` in place of the appium service",
    ),
    "java": Setup(_java, "Make the driver and report each test like this"),
    "robot": Setup(
        _robot,
        "Save this as lab.resource, use Open Lab Application for Open Application "
        "and Close Lab Applications or Report To Lab as the test teardown",
    ),
}
