PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench browser installed

demo: .venv/base
	$(BIN)/python examples/demo.py

test: .venv/test browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q

# A wheel and the git URL, in a clean environment.
installed:
	PYTHON=$(PYTHON) tests/installed.sh

# DATA is the folder of public logs; without it, only the speed benchmarks run. ONLY names some.
SPEED := smoothing learning cores tracking evolution scale shapes interfaces features first_use
ON_DATA := real_logs affect exchange retrieval recommend transfer
ONLY ?= $(SPEED) $(if $(DATA),$(ON_DATA))
bench: .venv/bench
	@missed=; for name in $(ONLY); do \
		case " $(ON_DATA) " in *" $$name "*) data="$(DATA)";; *) data=;; esac; \
		TQDM_DISABLE=1 $(BIN)/python benchmarks/$$name.py $${data:+"$$data"} || missed="$$missed $$name"; \
	done; [ -z "$$missed" ] || { echo "Missed a target, or failed:$$missed"; exit 1; }

# The report's tests need Chromium. It is installed where that takes no password; else they skip.
browser:
	@if ! command -v chromium >/dev/null && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null; \
	fi

$(BIN)/python:
	$(PYTHON) -m venv .venv

# pip would compile every library's tests to bytecode too, on one core, which doubles the wait.
define install
	$(BIN)/python -m pip install -q --no-compile -e "$(1)"
	-$(BIN)/python -m compileall -qq -j0 -x /tests/ .venv/lib usermodel
	touch $@
endef

.venv/base: pyproject.toml | $(BIN)/python
	$(call install,.)

.venv/test .venv/bench: .venv/%: pyproject.toml | $(BIN)/python
	$(call install,.[$*])
