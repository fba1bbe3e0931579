PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile
# The newest Python that numba supports.
NEWEST := 3.15
# What rests on the versions of Python, numba and the libraries that read files.
VERSION_TESTS := tests/kernels tests/io/test_fastx.py tests/io/test_unaligned.py
VERSION_PACKAGES := --no-compile -e '.[map]' hypothesis pytest
DATA ?= $(HOME)/.cache/genstore-benchmarks

.PHONY: demo test test-all test-oldest test-newest lint check-install docs site serve fuzz bench clean

demo: $(VENV)/core
	$(BIN)/genstore demo

test: $(VENV)/test
	$(PYTEST)

# `test` skips the CUDA checks that lack g++ or NVRTC. This installs NVRTC, and skips none.
test-all: $(VENV)/test $(VENV)/cuda
	REQUIRE_CUDA_CHECKS=1 $(PYTEST)

# Each has an environment of its own: with every dependency at the lowest version that
# pyproject.toml allows, and with the latest on the newest Python. Each takes one process, since
# these tests mostly compile, and two processes would compile the same kernels.
test-oldest test-newest: test-%: $(VENV)/%/installed
	$(VENV)/$*/bin/pytest -q $(VERSION_TESTS)

lint: $(VENV)/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel must work by itself, away from the checkout.
check-install: $(VENV)/core
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir "$$away" .; \
	$(BIN)/pip install --quiet --no-deps --no-index --target "$$away/site" "$$away"/*.whl; \
	diff -r -x '*.py' -x __pycache__ genstore/kernels/cuda "$$away/site/genstore/kernels/cuda"; \
	cd "$$away"; PYTHONPATH="$$away/site" "$(CURDIR)/$(BIN)/python" -m genstore demo

# PARTS may name some of: api commands keys scorecard examples notebooks
docs: $(VENV)/test
	$(BIN)/python -m docs.generate $(PARTS)

# The manual as web pages, in site/. A warning or a broken link is an error.
site: $(VENV)/site
	$(BIN)/mkdocs build

serve: $(VENV)/site
	$(BIN)/mkdocs serve

fuzz: $(VENV)/test
	$(BIN)/python -m tests.fuzz

bench: $(VENV)/bench
	benchmarks/install-peers
	$(BIN)/python -m benchmarks "$(DATA)" $(PARTS)

clean:
	rm -rf $(VENV)

$(VENV)/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	  echo "genstore needs Python 3.11 or later. Install it, or name it: make PYTHON=python3.12"; exit 1; }
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || { \
	  echo "Python's venv module is missing (Debian: apt install python3-venv)"; exit 1; }
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/core: $(VENV)/created pyproject.toml
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/lint $(VENV)/cuda $(VENV)/site: $(VENV)/core
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$(@F)]'
	@touch $@

$(VENV)/test $(VENV)/bench: $(VENV)/core
	@$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$(@F)]' || { \
	  echo "This needs mappy, which is built from source with a C compiler and the headers of"; \
	  echo "zlib and Python (Debian: apt install build-essential zlib1g-dev python3-dev)"; exit 1; }
	@touch $@

$(VENV)/oldest/installed: $(VENV)/created pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	grep -oE '"[a-z.-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/' >$(@D)/lowest.txt
	$(@D)/bin/pip install --quiet --disable-pip-version-check -c $(@D)/lowest.txt $(VERSION_PACKAGES)
	@touch $@

$(VENV)/newest/installed: $(VENV)/created pyproject.toml
	rm -rf $(@D)
	python$(NEWEST) -m venv $(@D) 2>/dev/null || \
	  micromamba create --yes --quiet --prefix "$(abspath $(@D))" -c conda-forge python=$(NEWEST) pip || { \
	  echo "This needs python$(NEWEST), or micromamba to install it"; exit 1; }
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(VERSION_PACKAGES)
	@touch $@
