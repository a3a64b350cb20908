PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint kafka bench

demo: $(VENV)/.has-core
	@$(BIN)/stream-nb demo

test: $(VENV)/.has-test
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: $(VENV)/.has-test
	@exec $(BIN)/python -m tests.support.kafka_cluster

bench: $(if $(DATA),$(VENV)/.has-test $(VENV)/.has-bench)
	@test -n "$(DATA)" || { echo "Name the data folder: make bench DATA=path"; exit 2; }
	@$(BIN)/python -m benchmarks "$(DATA)" $(ONLY)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@ $(VENV)/.has-core
