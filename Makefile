# Every target sets up .venv first. To choose its interpreter: make test PYTHON=python3.13
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
COMPILED := tests/latent tests/likelihood tests/suppressed/test_count_likelihood.py \
	tests/sampling/test_engine.py tests/sampling/test_fit.py \
	tests/checks/test_check_pareto.py tests/checks/test_check_ppc.py

CANDIDATES = python3 python3.12 python3.13 python3.14 python \
	"$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/*/bin/python3
SUITABLE = import sys, ensurepip; sys.exit(sys.version_info < (3, 12))
FOUND = $(shell for p in $(or $(PYTHON),$(CANDIDATES)); do \
	"$$p" -c '$(SUITABLE)' >/dev/null 2>&1 && echo "$$p" && break; done)
NONE = No Python 3.12 or later (with venv) was found. Install one, or pass PYTHON=/path/to/python

.PHONY: demo test bounds lint docs images

demo: $(READY)
	$(BIN)/python examples/teams.py

# Whole files go to one worker, because their tests share fits.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

# Compiled code cannot raise, so an index out of bounds arrives as this warning.
bounds: $(READY)
	NUMBA_BOUNDSCHECK=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 \
		--dist loadfile -W error::pytest.PytestUnraisableExceptionWarning $(COMPILED)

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
