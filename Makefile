PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo quick test lint bench pins

demo: .venv/runtime
	$(BIN)/driftseal demo

# The test workers fill the cores, so further threads for matrices would only spin.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest

quick: .venv/development
	$(PYTEST) -q -n 2 -m quick

# Many tests wait for a window or a server, so two cores keep three workers busy.
test: lint
	$(PYTEST) -n 3 --dist loadfile

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/development
	$(BIN)/python -m tests.benchmarks $(ONLY)

pins: $(BIN)/uv
	$(BIN)/uv pip compile -q --all-extras --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml -o deploy/requirements.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q --disable-pip-version-check uv

# As pip does, trust the certificates of the system.
export UV_SYSTEM_CERTS := true

# The pins are constraints, so each target installs only what it needs.
INSTALL := $(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -c deploy/requirements.txt

.venv/runtime: pyproject.toml deploy/requirements.txt | $(BIN)/uv
	$(INSTALL) -e .
	$(BIN)/python -m compileall -q services
	touch $@

.venv/development: pyproject.toml deploy/requirements.txt | $(BIN)/uv
	$(INSTALL) -e '.[dev]'
	$(BIN)/python -m compileall -q services
	touch $@
