PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: install demo test lint lint-python lint-page bench

install: .venv/installed

# One pip command, so that torch and torchvision are resolved as a matching pair.
.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[train,dev]"
	touch $@

node_modules/.installed: package.json
	npm install --no-audit --no-fund
	touch $@

demo: install
	$(BIN)/mjuglass demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Takes hours, and needs MJUGLASS_TEST_DATA. For some sections only: make bench ONLY="store align"
bench: install
	$(BIN)/python -m benchmarks $(ONLY)

lint: lint-python lint-page

lint-python: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs Node.js. `npm run format` fixes the formatting.
lint-page: node_modules/.installed
	npm run lint
