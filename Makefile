PYTHON ?= python3
BIN := .venv/bin
LOWEST := .tools/lowest
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NODE_PARTS := $(if $(shell command -v npm),tests/node/node_modules/.installed)
PEER := benchmarks/phone_time/node_modules/.installed
FAST := -m 'not real and not slow and not hardware'

.PHONY: up test test-all test-lowest check check-pages bench docs constraints

up: .venv/.product
	@$(BIN)/appium-mcp-auth up $(ARGS)

# Tests wait about half of the time, so there are more workers than cores.
test: .venv/.dev
	$(BIN)/pytest --numprocesses 4 --dist loadgroup $(FAST) $(ARGS)

test-all: .venv/.dev $(NODE_PARTS)
	$(if $(NODE_PARTS),,@echo "Node is not installed: the tests on real Appium, OAuth and Node clients will be skipped.")
	$(BIN)/pytest --numprocesses 3 --dist loadgroup $(ARGS)

test-lowest:
	rm -rf $(LOWEST) && $(PYTHON) -m venv $(LOWEST)
	sed 's/\[crypto]//' pyproject.toml | grep -oE '[a-z-]+>=[0-9.]+' | sed 's/>=/==/' > $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install --quiet --constraint $(LOWEST)/pins.txt --editable '.[dev]'
	$(LOWEST)/bin/pytest --numprocesses 2 $(FAST) $(ARGS)

check: .venv/.dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/mypy examples/plugin.py
	$(BIN)/lint-imports --no-cache

check-pages: tests/node/node_modules/.installed
	tests/node/node_modules/.bin/oxlint --config tests/node/.oxlintrc.json appium_mcp/doors/web/static
	tests/node/node_modules/.bin/tsc --project tests/node

bench: .venv/.bench $(PEER)
	$(BIN)/python -m benchmarks $(ARGS)

docs: .venv/.product
	$(BIN)/python -m appium_mcp.tools.reference > docs/tools.md

constraints:
	rm -rf .venv && $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev,bench]'
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv"
	@$(INSTALL) --no-compile --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@

.venv/.bench: .venv/.dev
	$(INSTALL) --editable '.[bench]'
	@touch $@

tests/node/node_modules/.installed: tests/node/package-lock.json
	cd tests/node && npm ci --ignore-scripts --loglevel=error
	@touch $@

$(PEER): benchmarks/phone_time/package.json
	cd benchmarks/phone_time && npm install --ignore-scripts --no-package-lock --loglevel=error
	@touch $@
