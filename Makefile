PYTHON ?= python3
BIN := .venv/bin
COMPILE := $(BIN)/uv pip compile -q --universal --python-version 3.11.4 --no-header --no-annotate \
	pyproject.toml
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Some machines set these, and they slow every process that starts or prints.
unexport PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED

.PHONY: demo test test-java test-browser test-hosts soak bench lint lock

demo: .venv/installed
	$(BIN)/mapreduce demo

test: .venv/installed
	$(BIN)/pytest -q -n 3 --dist loadfile tests/cluster tests/installed tests/unit

# Needs Java 17.
test-java: .venv/peers-installed
	$(BIN)/pytest -q --timeout 900 tests/java

# Needs `chromium` on the PATH.
test-browser: .venv/peers-installed
	$(BIN)/pytest -q tests/browser

# Needs Linux, root and iproute2.
test-hosts: .venv/installed
	$(BIN)/pytest -q tests/hosts

soak: .venv/installed
	$(BIN)/pytest -q --timeout 0 tests/soak

# Needs Java 17 and Debian's dict-gcide. `make bench ARGS=--help` lists the options.
bench: .venv/peers-installed
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: .venv/installed
	$(COMPILE) --group dev --group peers -o requirements-peers.lock
	$(COMPILE) --group dev -c requirements-peers.lock -o requirements.lock

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.lock -e .
	touch $@

.venv/peers-installed: .venv/installed requirements-peers.lock
	$(BIN)/pip install -q -r requirements-peers.lock
	touch $@
