PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(wildcard usermodel/engine/kernels/*.py)

.PHONY: demo test bench browser installed

demo: .venv/base .venv/kernels
	$(BIN)/python examples/demo.py

test: .venv/test .venv/kernels browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q

# A wheel and the git URL, in a clean environment.
installed:
	PYTHON=$(PYTHON) tests/installed.sh

# DATA is the folder of public logs; without it, only the speed benchmarks run.
bench: .venv/bench .venv/kernels
	$(BIN)/python benchmarks/smoothing.py
	$(BIN)/python benchmarks/learning.py
	$(BIN)/python benchmarks/cores.py
	$(BIN)/python benchmarks/tracking.py
	$(BIN)/python benchmarks/scale.py
	$(if $(DATA),$(BIN)/python benchmarks/real_logs.py $(DATA))
	$(if $(DATA),$(BIN)/python benchmarks/affect.py $(DATA))
	$(if $(DATA),$(BIN)/python benchmarks/exchange.py $(DATA))
	$(if $(DATA),$(BIN)/python benchmarks/retrieval.py $(DATA))
	$(if $(DATA),$(BIN)/python benchmarks/recommend.py $(DATA))
	$(if $(DATA),$(BIN)/python benchmarks/transfer.py $(DATA))
	$(BIN)/python benchmarks/evolution.py

# The report's tests need Chromium. It is installed where that takes no password; else they skip.
browser:
	@if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null; \
	fi

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/test .venv/bench: .venv/%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@

# numba notices an edit to a kernel's own file, but not to the files of the kernels it calls.
.venv/kernels: $(KERNELS) | $(BIN)/python
	rm -rf usermodel/engine/kernels/__pycache__
	touch $@
