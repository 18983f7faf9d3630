"""Installed as users install it, far from the checkout and from the packages of its tests."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.support import programs
from tests.support.lab import until
from tests.support.programs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400), pytest.mark.xdist_group("install")]

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def run(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def refused(*command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert ran.returncode and "Traceback" not in ran.stderr, ran.stdout + ran.stderr
    return " ".join((ran.stdout + ran.stderr).split())


def check_missing_extras(command, python, client):
    for name, value, said in [
        ("APPIUM_MCP_STORE", "redis://127.0.0.1:1", "`redis`: pip install redis"),
        ("APPIUM_MCP_ARTIFACT_STORE", "s3://bucket", "`s3`: pip install 'obstore"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1", "`otel`: pip install 'opentelemetry"),
    ]:
        assert said in refused(command, "serve", env={**os.environ, name: value}, timeout=60)
    Path("sum.yaml").write_text("appId: a.b\n---\n- evalScript: ${output.sum = 1 + 1}")
    play = command, "run", "--platform=ios", "sum.yaml"
    advised = re.findall("'(.*?)'", refused(*play, env=client).partition("pip install")[2])
    run(*PIP, "--python", python, "install", *advised)
    run(*play, env=client)


def a_wheel(folder):
    """Built from only what the Dockerfile is given, which proves that list too."""
    source = folder / "source"
    source.mkdir()
    for line in (ROOT / "deploy" / "Dockerfile.dockerignore").read_text().splitlines():
        if line.startswith("!"):
            copy = shutil.copytree if (ROOT / line[1:]).is_dir() else shutil.copy
            copy(ROOT / line[1:], source / line[1:])
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, source)
    shutil.rmtree(source)
    (wheel,) = folder.glob("*.whl")
    return wheel


def a_git_url(_):
    if not (ROOT / ".git").exists():
        programs.missing("a git checkout")
    commit = run(programs.program("git"), "rev-parse", "HEAD", cwd=ROOT).strip()
    return f"git+{ROOT.as_uri()}@{commit}"


@pytest.fixture(scope="module")
def type_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("mypy")


@pytest.mark.parametrize("source", [a_wheel, a_git_url])
def test_up_serves_its_pages_and_the_example_type_checks(tmp_path, source, type_cache):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "fresh")
    python, command = (tmp_path / "fresh" / "bin" / name for name in ("python", "appium-mcp-auth"))
    pinned = "--no-compile", "--constraint", ROOT / "constraints.txt"
    run(*PIP, "--python", python, "install", *pinned, source(tmp_path))

    port, log = programs.free_port(), tmp_path / "up.log"
    with programs.running([command, "up", "--simulated", "--port", port], port=port, log=log):
        origin = f"http://127.0.0.1:{port}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(origin, timeout=60) as page:
            files = re.findall(r'(?:src|href)="/?(static/[^"]+)"', page.read().decode())
        assert {name.rpartition(".")[2] for name in files} >= {"js", "css"}
        for name in files:
            direct.open(f"{origin}/{name}", timeout=60).close()

        printed = until(lambda: re.search(r"APPIUM_MCP_TOKEN=(\S+)\n", log.read_text()))
        key = asyncio.run(printed)[1]
        client = {**os.environ, "APPIUM_MCP_URL": f"{origin}/sse", "APPIUM_MCP_TOKEN": key}
        create = "appium_session_management", "action=create", "platform=android"
        run(command, "call", *create, env=client)
        assert "Sign in" in run(command, "call", "appium_snapshot", env=client)
        refusal = refused(command, "call", "appium_snapshot", "ocr=true", env=client)
        assert re.search("`ocr`: pip install 'onnxruntime.*' 'rapidocr", refusal)
        if source is a_wheel:
            check_missing_extras(command, python, client)

    example = shutil.copy(ROOT / "examples" / "plugin.py", tmp_path)
    checks = "--strict", "--cache-dir", type_cache, "--python-executable", python
    run(sys.executable, "-m", "mypy", *checks, example)
