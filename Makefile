PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow lint benchmark experiments

demo: $(VENV)/installed
	$(BIN)/mcmc-barriers compare sparse-pca --n 1000 --k 16 --snr 30 --beta 3 --target 0.5 --seed 0 \
		--out out/demo --overwrite

test: $(VENV)/installed
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m "not slow"

test-slow: $(VENV)/installed
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m slow

experiments: $(VENV)/installed
	$(BIN)/python experiments/run.py

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/installed
	$(BIN)/pip install --quiet --editable ".[benchmark]"
	$(BIN)/python experiments/benchmark.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	touch $@
