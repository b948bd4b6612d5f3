PYTHON ?= python3
VENV ?= .venv
STUDY ?= studies/delivery_time.toml
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# Passed through the environment, so that names with spaces or quotes stay text.
export STUDY DATA TARGET

.PHONY: tune ui test test-all lint docs bench stack stack-down

tune: $(VENV)/installed
	@if [ -n "$$DATA" ]; then $(BIN)/tuner tune "$$DATA" $${TARGET:+--target} $${TARGET:+"$$TARGET"} $(ARGS); \
	else $(BIN)/tuner tune "$$STUDY" $(ARGS); fi

ui: $(VENV)/installed
	@$(BIN)/tuner ui $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n 2 -m "not slow" $(ARGS)

test-all: $(VENV)/installed-dev
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed-dev
	$(BIN)/python docs/generate.py

bench: $(VENV)/installed
	@test -n "$$DATA" || { echo "Name a folder of tables: make bench DATA=DIR" >&2; exit 2; }
	$(BIN)/python -m benchmarks.run "$$DATA" $(ARGS)
	$(BIN)/python -m benchmarks.summary

stack: $(VENV)/installed-distributed
	@PATH="$(abspath $(BIN)):$$PATH" bash mlflow/stack.sh start

stack-down:
	@bash mlflow/stack.sh stop

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV), once ..." >&2
	@$(INSTALL) .
	@touch $@

$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing the $* extra into $(VENV), once ..." >&2
	@$(INSTALL) ".[$*]"
	@touch $@ $(VENV)/installed
