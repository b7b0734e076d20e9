PYTHON ?= python3
BIN := .venv/bin
# No cache, so that nothing is written outside the checkout.
PIP := $(BIN)/python -m pip install --quiet --no-cache-dir --disable-pip-version-check
# One more than the cores, since tests also wait. With many more, hooks would miss their deadline.
WORKERS ?= $(shell $(BIN)/python -c 'import os; print(min(os.cpu_count() + 1, 4))')
# Container images often set this, and each test worker would then compile every module anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-latest quick lint bench soak faults docs screenshot recording clean

run: .venv/run.stamp
	LIVECTX_HOME="$(CURDIR)" exec $(BIN)/livectx run

test: .venv/dev.stamp
	$(BIN)/pytest -n $(WORKERS)

# The newest clients have their own prefix, which is emptied so that npm keeps nothing older. With CI set, no test may skip.
test-latest: .venv/dev.stamp
	rm -rf .clients/latest
	.ci/clients-install .clients/latest latest
	npm list --prefix .clients/latest
	CI=true LIVECTX_TEST_CLIENTS="$(CURDIR)/.clients/latest" $(BIN)/pytest -n $(WORKERS) tests/end_to_end/real_clients

quick: .venv/dev.stamp
	$(BIN)/pytest -n logical --maxprocesses 4 tests/quick

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev.stamp
	$(BIN)/python benchmarks/run.py --write

soak: .venv/dev.stamp
	$(BIN)/python benchmarks/run.py --write soak

faults: .venv/dev.stamp
	$(BIN)/pytest tests/end_to_end/faults tests/end_to_end/team/test_replication.py::test_three_nodes_under_faults_end_equal_with_every_write_once

docs: .venv/dev.stamp
	$(BIN)/python tests/support/reference.py > docs/commands.md
	$(BIN)/python tests/support/settings_reference.py > docs/configuration.md
	PYTHONPATH=tests $(BIN)/python -m support.clients_reference > docs/client-tables.md
	$(BIN)/python tests/support/catalog.py > agent/livectx/mcp/catalog.json

screenshot: .venv/dev.stamp
	PYTHONPATH=tests:tests/harness $(BIN)/python -m support.screenshot

recording: .venv/dev.stamp
	PYTHONPATH=tests:tests/harness $(BIN)/python -m support.recording

clean:
	rm -rf .venv .clients editors/vscode/node_modules editors/vscode/out

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("livectx needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/run.stamp: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[dev]'
	touch $@ .venv/run.stamp
