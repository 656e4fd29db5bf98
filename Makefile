# Every target sets up its environment first. To choose the interpreter: make test PYTHON=python3.13
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
COMPILED := tests/latent tests/likelihood tests/suppressed/test_count_likelihood.py \
	tests/sampling/test_engine.py tests/sampling/test_fit.py \
	tests/checks/test_check_pareto.py tests/checks/test_check_ppc.py
LOWEST := .venv-lowest
WORKFLOW := tests/install tests/saved tests/docs/test_docstrings.py \
	tests/checks/test_check_refits.py::test_processes_and_dask_give_the_same_ranks_as_the_default

CANDIDATES = python3 python3.12 python3.13 python3.14 python \
	"$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/*/bin/python3
SUITABLE = import sys, ensurepip; sys.exit(sys.version_info < (3, 12))
FOUND = $(shell for p in $(or $(PYTHON),$(CANDIDATES)); do \
	"$$p" -c '$(SUITABLE)' >/dev/null 2>&1 && echo "$$p" && break; done)
NONE = No Python 3.12 or later (with venv) was found. Install one, or pass PYTHON=/path/to/python

.PHONY: demo test bounds lowest lint docs images

demo: $(READY)
	$(BIN)/python examples/teams.py

# Whole files go to one worker, because their tests share fits.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

# Compiled code cannot raise, so an index out of bounds arrives as this warning.
bounds: $(READY)
	NUMBA_BOUNDSCHECK=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 \
		--dist loadfile -W error::pytest.PytestUnraisableExceptionWarning $(COMPILED)

# Run it on Python 3.12: some of the oldest libraries have no wheels for later ones.
lowest:
	"$(or $(FOUND),$(error $(NONE)))" -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install -qq --disable-pip-version-check uv pytest
	$(LOWEST)/bin/uv pip install --python $(LOWEST) --resolution lowest-direct \
		--all-extras -r pyproject.toml .
	OMP_NUM_THREADS=1 $(LOWEST)/bin/python -m pytest $(WORKFLOW)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/mkdocs build --strict

images: $(READY)
	$(BIN)/python docs/make_images.py

$(BIN)/python:
	@"$(or $(FOUND),$(error $(NONE)))" -m venv $(VENV)

$(READY): pyproject.toml requirements-dev.txt | $(BIN)/python
	@echo "Installing into $(VENV). The first time takes a few minutes."
	@$(BIN)/python -m pip install -qq --disable-pip-version-check -r requirements-dev.txt -e .
	@touch $@
