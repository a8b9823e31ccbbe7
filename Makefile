PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick lint bench-setup

demo: .venv/installed-all
	$(BIN)/strainwise demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile

quick: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-setup: .venv/installed-bench

# The stem names an extra in pyproject.toml.
.venv/installed-%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[$*]'
	touch $@
