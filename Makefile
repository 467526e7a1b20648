PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs bench installed lowest

demo: .venv/base
	$(BIN)/python examples/demo.py

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# The manual and the API reference, as a site. A warning, such as for a broken link, is an error.
docs: .venv/docs
	rm -rf build/docs
	$(BIN)/sphinx-build -q --fail-on-warning --jobs auto docs build/docs
	@echo "Open build/docs/index.html."

# A wheel and the git URL, in a clean environment.
installed:
	PYTHON=$(PYTHON) tests/installed.sh

# A quick subset that calls every library, on the lowest versions that pyproject.toml allows. Those
# have wheels for the lowest Python, so PYTHON should be that one.
QUICK := cases cli files interop retrieval_inputs stored views
lowest: .venv/lowest/ready
	NUMBA_CACHE_DIR=$(CURDIR)/.venv/lowest/kernels .venv/lowest/bin/pytest -q \
		$(QUICK:%=tests/test_%.py) tests/test_scale.py::test_replay \
		tests/test_transfer.py::test_one_or_two_labels_and_frames

# DATA is the folder of public logs; without it, only the speed benchmarks run. ONLY names some.
SPEED := smoothing learning cores tracking patterns serving evolution scale catalogue shapes interfaces features first_use approximation
ON_DATA := real_logs described prediction tracing silence affect ratings signals exchange retrieval recommend transfer surprise
ONLY ?= $(SPEED) $(if $(DATA),$(ON_DATA))
bench: .venv/bench
	@missed=; for name in $(ONLY); do \
		case " $(ON_DATA) " in *" $$name "*) data="$(DATA)";; *) data=;; esac; \
		TQDM_DISABLE=1 $(BIN)/python benchmarks/$$name.py $${data:+"$$data"} || missed="$$missed $$name"; \
	done; [ -z "$$missed" ] || { echo "Missed a target, or failed:$$missed"; exit 1; }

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

.venv/test .venv/docs .venv/bench: .venv/%: pyproject.toml | $(BIN)/python
	$(call install,.[$*])

.venv/lowest/ready: pyproject.toml tests/lowest.py
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python tests/lowest.py > $(@D)/constraints.txt
	$(@D)/bin/pip install -q --no-compile -c $(@D)/constraints.txt -e ".[all]" hypothesis openpyxl pytest
	touch $@
