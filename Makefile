PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint peers gpu-check

demo: .venv/.core
	$(BIN)/python train.py method=lda k=50

# A process for each core, and so one thread in each.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

peers: .venv/.peers

# It installs nothing: it uses .venv if there is one, and otherwise your own Python.
gpu-check:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks gpu --device cuda $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev .venv/.peers: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@ .venv/.core
