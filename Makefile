# Every target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN = $(abspath $(VENV))/bin
INSTALL = $(BIN)/python -m pip install --quiet
BUILD = $(BIN)/python setup.py --quiet build_ext --inplace
COMPILED = $(shell find ggs -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
SAVED = $(wildcard .benchmarks/*/*.json)

.PHONY: build demo test lint bench figures wheel test-wheel test-oldest test-checked test-asan clean

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'setuptools>=77' 'Cython>=3.1' 'numpy>=2'
	$(INSTALL) --no-build-isolation --editable .
	touch $@ $(VENV)/.built

$(VENV)/.built: $(COMPILED) setup.py | $(VENV)/.base
	$(BUILD)
	touch $@

# ggs itself is installed by path, above, and never asked of an index.
$(VENV)/.extra-%: $(VENV)/.base
	$(BIN)/python tools/requirements $* > $@.txt
	$(INSTALL) --requirement $@.txt
	touch $@

build: $(VENV)/.base $(VENV)/.built

demo: build
	$(BIN)/ggs demo

test: $(VENV)/.extra-test build
	$(BIN)/python -m pytest -q -n auto

lint: $(VENV)/.extra-lint build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint ggs
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml \
		--allowlist .ci/stubtest-allowlist \
		$(subst /,.,$(basename $(filter %.pyx,$(COMPILED))))

bench: $(VENV)/.extra-bench build
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q bench \
		--benchmark-autosave --benchmark-columns=median $(if $(SAVED),--benchmark-compare)

figures: $(VENV)/.extra-plot build
	$(BIN)/python docs/make_figures.py

# Build the sdist, then the wheel from it, and run the demo from that wheel outside the checkout.
wheel: $(VENV)/.base
	$(INSTALL) build
	rm -rf dist
	$(BIN)/python -m build --quiet
	tools/with-wheel $(PYTHON) '' ggs demo

# The tests on the built wheel: with another Python (PYTHON=python3.13), or the oldest dependencies.
test-wheel:
	tools/with-wheel $(PYTHON) '[test]' python -m pytest -q -n auto

test-oldest:
	OLDEST=1 tools/with-wheel $(PYTHON) '[test]' python -m pytest -q -n auto

# The tests on a copy built with bounds checks, or under AddressSanitizer (gcc on Linux).
test-checked: export GGS_CHECKS = 1
test-asan: export GGS_SANITIZE = 1
test-asan: RUN = ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)"
test-checked test-asan: $(VENV)/.extra-test
	rm -rf build/$@ && mkdir -p build/$@
	git ls-files | tar -cf - -T - | tar -xf - -C build/$@
	cd build/$@ && $(BUILD) && PYTHONPATH=$$PWD $(RUN) $(BIN)/python -m pytest -q -n auto

clean:
	rm -rf build dist .venv* *.egg-info
	find ggs -name '*.so' -delete
