PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: run test quick lint lock

run: .venv/installed
	$(BIN)/annotator init demo-workspace
	$(BIN)/annotator demo --workspace demo-workspace
	$(BIN)/annotator serve --workspace demo-workspace

# The tests start hundreds of processes, and where Python writes no bytecode, each would compile the source anew.
test: .venv/installed .venv-consumers/installed
	$(BIN)/python -m compileall -q annotator ml
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(PYTEST_FLAGS)

quick: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow" $(PYTEST_FLAGS)

lint: .venv/installed node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	mkdir -p .types && $(BIN)/python -m tests.static.openapi > .types/openapi.json
	npm run --silent lint

# Local versions such as +cpu are dropped, so that the lock holds on every platform.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > requirements.lock

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint requirements.lock --editable '.[dev]'
	touch $@

# The programs that read our exports. They need an older OpenCV than the product does.
.venv-consumers/installed: tests/consumers/requirements.txt
	$(PYTHON) -m venv .venv-consumers
	.venv-consumers/bin/pip install --quiet --no-compile --requirement $<
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund
