# Every target sets up .venv first. To choose its interpreter: make test PYTHON=python3.13
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

CANDIDATES = python3 python3.12 python3.13 python3.14 python \
	"$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/*/bin/python3
SUITABLE = import sys, ensurepip; sys.exit(sys.version_info < (3, 12))
FOUND = $(shell for p in $(or $(PYTHON),$(CANDIDATES)); do \
	"$$p" -c '$(SUITABLE)' >/dev/null 2>&1 && echo "$$p" && break; done)
NONE = No Python 3.12 or later (with venv) was found. Install one, or pass PYTHON=/path/to/python

.PHONY: demo test lint docs images

demo: $(READY)
	$(BIN)/python examples/teams.py

# Whole files go to one worker, because their tests share fits.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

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
