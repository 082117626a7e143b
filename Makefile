PYTHON ?= python3
BIN := .venv/bin
COMPILE := $(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
	pyproject.toml
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint lock

demo: .venv/installed
	$(BIN)/mapreduce demo

test: .venv/installed
	$(BIN)/pytest -q -n 3 --dist loadfile tests/unit tests/cluster tests/installed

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
