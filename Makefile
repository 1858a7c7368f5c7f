PYTHON ?= python3
# Tests mostly wait on real processes, so more workers than cores pay off. 0 runs them in one process.
WORKERS ?= 3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile

.PHONY: demo test lint requirements differential

demo: .venv/runtime  ## Run Headroom against a sandbox cluster
	@exec $(BIN)/headroom demo $(ARGS)

test: .venv/dev  ## Run every test
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder $(ARGS)

differential: .venv/dev  ## Compare with the real controllers on 1,000 random clusters
	HEADROOM_TEST_CLUSTERS=1000 $(BIN)/pytest tests/differential

lint: .venv/dev  ## Check style, types, layers and migrations
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

requirements: .venv/dev  ## Pin the dependencies of pyproject.toml
	$(BIN)/uv pip compile $(PIN) -o requirements.txt
	$(BIN)/uv pip compile $(PIN) --extra dev -c requirements.txt -o requirements-dev.txt

PIN := pyproject.toml --quiet --universal --python-version 3.11 --no-annotate \
	--custom-compile-command "make requirements"

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Headroom needs Python 3.11 or later: name one with make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/runtime: requirements.txt pyproject.toml | $(BIN)/python
	@echo "Installing Headroom's dependencies into .venv"
	@$(INSTALL) --no-deps -r requirements.txt -e .
	@touch $@

.venv/dev: requirements-dev.txt .venv/runtime
	@echo "Installing the test tools into .venv"
	@$(INSTALL) --no-deps -r requirements-dev.txt
	@touch $@
