PYTHON ?= python3
BIN := .venv/bin

ifneq ($(shell $(PYTHON) -c 'import sys; print(sys.version_info >= (3, 15))' 2>/dev/null),True)
$(error eventrate needs Python 3.15 or later, which $(PYTHON) is not. Try: make PYTHON=python3.15)
endif

# A .venv that another interpreter made cannot use this one's packages, so it is rebuilt.
# Importing pip fails if the interpreter behind .venv was upgraded in place.
IDENTIFY := import sys; print(sys.base_prefix, sys.version_info[:2])
ifneq ($(shell $(PYTHON) -c '$(IDENTIFY)'),$(shell $(BIN)/python -c 'import pip; $(IDENTIFY)' 2>/dev/null))
.PHONY: .venv/pyvenv.cfg
endif

.PHONY: run test test-unit test-releases lint benchmark docs lock

run: .venv/.installed
	@$(BIN)/eventrate run $(ARGS)

# Each pytest worker has one core, so more BLAS threads would only compete.
test test-unit: export OPENBLAS_NUM_THREADS = 1

test: .venv/.installed-test
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

test-unit: .venv/.installed-test
	$(BIN)/pytest -n auto --dist worksteal tests/unit $(ARGS)

test-releases: .venv/.installed-test
	EVENTRATE_ALL_RELEASES=1 $(BIN)/pytest tests/statistical/test_release_replay.py $(ARGS)

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile scripts/rules
	$(BIN)/lint-imports

benchmark: .venv/.installed
	$(BIN)/python benchmarks/run.py $(ARGS)

# The generated parts of the docs. Needs Graphviz.
docs: .venv/.installed
	$(BIN)/python -m eventrate.config.reference docs/config.md
	$(BIN)/snakemake --config offline=true --rulegraph | grep -v -- '-> 0$$' | grep -v '"all"' \
		| tred | dot -Tsvg -Grankdir=LR -Granksep=0.25 > docs/rules.svg

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.15 --upgrade \
		--no-header --no-annotate --quiet -o requirements.lock

.venv/pyvenv.cfg:
	$(PYTHON) -m venv --clear .venv

.venv/.installed: .venv/pyvenv.cfg pyproject.toml requirements.lock
	$(BIN)/pip install --quiet -c requirements.lock -e .
	$(BIN)/python -m compileall -q scripts
	touch $@

.venv/.installed-%: .venv/.installed
	$(BIN)/pip install --quiet -c requirements.lock -e '.[$*]'
	touch $@
