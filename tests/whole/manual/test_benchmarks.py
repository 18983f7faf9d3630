"""The benchmarks take too long to run here, but the manual's figures need them to stay whole."""

from importlib import import_module

import pytest

from benchmarks.__main__ import NAMES

NEED_A_TOKENIZER = ("snapshots", "web_screens")


@pytest.mark.parametrize("name", [name for name in NAMES if name not in NEED_A_TOKENIZER])
def test_a_benchmark_finds_all_that_it_imports(name):
    assert import_module(f"benchmarks.{name}").main
