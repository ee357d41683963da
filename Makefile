# Python 3.14 if it is installed, because PyTorch Geometric needs it. The fallbacks run from the root
# directory, where a version manager does not read .python-version. Override with PYTHON=PATH.
PRINT_EXECUTABLE := -c 'import sys; assert sys.version_info >= (3, 14); print(sys.executable)'
PYTHON ?= $(shell (python3.14 $(PRINT_EXECUTABLE) \
	|| (cd / && (python3 $(PRINT_EXECUTABLE) || python3.15 $(PRINT_EXECUTABLE)))) 2>/dev/null)
BIN := .venv/bin

.PHONY: demo test check bench

demo: .venv/has-core
	$(BIN)/seaken demo --out demo

# Each worker has one thread: libraries that spin on both cores slow the other worker down.
test: .venv/has-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

check: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every benchmark, or some: make bench ONLY="nmea p2001"
bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

ifeq ($(PYTHON),)
$(error Python 3.14 or later was not found. Install it, or run: make PYTHON=/path/to/python)
endif

# Rebuild a .venv that another interpreter created.
get_version = $(shell $(1) -c 'import sys; print(sys.version)' 2>/dev/null)
ifneq ($(call get_version,$(PYTHON)),$(call get_version,$(BIN)/python))
.PHONY: .venv/pyvenv.cfg
endif

.venv/pyvenv.cfg:
	$(PYTHON) -m venv --clear .venv

.venv/has-%: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -c constraints.txt -e ".$(if $(filter core,$*),,[$*])"
	touch $@
