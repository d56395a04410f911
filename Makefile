# Every target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN = $(abspath $(VENV))/bin
INSTALL = $(BIN)/python -m pip install --quiet
BUILD = $(BIN)/python setup.py --quiet build_ext --inplace
SAVED = $(wildcard .benchmarks/*/*.json)

.PHONY: build demo test lint bench figures wheel test-checked test-asan test-oldest clean

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'pip>=24' 'setuptools>=77' 'Cython>=3.1' 'numpy>=2'
	$(INSTALL) --no-build-isolation --editable .
	touch $@

$(VENV)/.extra-%: $(VENV)/.base
	$(INSTALL) --no-build-isolation --editable '.[$*]'
	touch $@

build: $(VENV)/.base
	$(BUILD)

demo: build
	$(BIN)/ggs demo

test: $(VENV)/.extra-test build
	$(BIN)/python -m pytest -q -n auto

lint: $(VENV)/.extra-lint build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint ggs
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml \
		$(subst /,.,$(basename $(shell find ggs -name '*.pyx')))

bench: $(VENV)/.extra-bench build
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q bench \
		--benchmark-autosave --benchmark-columns=median $(if $(SAVED),--benchmark-compare)

figures: $(VENV)/.extra-plot build
	$(BIN)/python docs/make_figures.py

clean:
	rm -rf build dist .venv* *.egg-info
	find ggs -name '*.so' -delete
