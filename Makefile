PYTHON ?= python3
# Tests mostly wait on real processes, so more workers than cores pay off. 0 runs them in one process.
WORKERS ?= 4
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
# Only the modules that are used get compiled, on first use. Uncached, every process would pay seconds for it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: openapi bench test-deployed test-postgres test-node faults soak demo test lint requirements differential

demo: .venv/runtime  ## Run Headroom against a sandbox cluster
	@exec $(BIN)/headroom demo $(ARGS)

PYTEST = $(BIN)/pytest --numprocesses $(WORKERS) --no-loadscope-reorder

test: WORKERS = 5
test: .venv/dev  ## Run every test but those of `test-deployed` and `test-node`
	$(PYTEST) --ignore tests/node --ignore tests/install --ignore tests/faults $(ARGS)

test-deployed: .venv/dev  ## Test the wheel, the demo, the chart and the quick faults
	$(PYTEST) tests/install tests/faults $(ARGS)

test-postgres: WORKERS = 3
test-postgres: .venv/dev  ## Run the database tests on PostgreSQL
	HEADROOM_TEST_DATABASE=postgresql $(PYTEST) \
		$(addprefix tests/,api boosts dashboard engine history mirror operations store) $(ARGS)

test-node: .venv/dev  ## Test the image and the chart on a real kubelet: CONTEXT's, or as root one of its own
	HEADROOM_TEST_CONTEXT=$(CONTEXT) $(BIN)/python -m tests.node.launcher $(BIN)/pytest --exitfirst tests/node $(ARGS)

faults: .venv/dev  ## Break a production deployment in every way, of which `test-deployed` tries the quick ones
	HEADROOM_TEST_FAULTS=all $(BIN)/pytest tests/faults/test_faults.py $(ARGS)

soak: .venv/dev  ## Show that memory stays flat under ten minutes of changes
	HEADROOM_TEST_SOAK_SECONDS=$(or $(SECONDS),600) $(BIN)/pytest -s tests/faults/test_soak.py

differential: .venv/dev  ## Compare with the real controllers on 1,000 random clusters
	HEADROOM_TEST_CLUSTERS=1000 $(BIN)/pytest tests/differential

bench: .venv/dev  ## Measure Headroom beside the real programs
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/dev  ## Check style, types, layers and migrations
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

openapi: .venv/dev  ## Write docs/openapi.yaml from the code
	$(BIN)/python manage.py spectacular --validate --fail-on-warn --file docs/openapi.yaml --settings tests.settings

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
