PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The folder of the public datasets, for `make bench`. Empty: they are downloaded.
DATA ?=
# Quix Streams pins an older confluent-kafka than ours, so it has an environment of its own.
QUIX = $(VENV)/quix/bin/python

.PHONY: run install lint test bounds package slow chaos bench constraints

run: $(VENV)/.isoup  ## The whole pipeline on a generated sample, or on FILE=...
	$(BIN)/isoup run $(FILE)

install: $(VENV)/.isoup

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist worksteal

bounds: $(VENV)/.dev  ## The kernels' tests, compiled afresh with every index checked
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$$cache \
		$(BIN)/pytest tests/learners tests/producers tests/released -m 'not kafka and not slow' --timeout 900

package: $(VENV)/.dev  ## Every way to install gives the same files, and they run the main job
	.ci/package $(BIN)/uv

slow chaos: $(VENV)/.dev  ## Long accuracy and scale tests; long fault tests
	$(BIN)/pytest -m $@

bench: $(VENV)/.dev $(VENV)/.peers $(QUIX)
	$(BIN)/python -m benchmarks --peer-python $(QUIX) $(if $(DATA),--data-dir $(DATA))

constraints: $(BIN)/uv  ## Pin the newest versions that pyproject.toml allows
	$(BIN)/uv pip compile -q --upgrade --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate pyproject.toml -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --disable-pip-version-check uv

INSTALL = $(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode

$(VENV)/.isoup: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) -c constraints.txt -e .
	touch $@

$(VENV)/.dev $(VENV)/.peers: $(VENV)/.%: $(VENV)/.isoup
	$(INSTALL) -c constraints.txt -e '.[$*]'
	touch $@

$(QUIX): | $(BIN)/uv
	$(PYTHON) -m venv --without-pip $(VENV)/quix
	$(BIN)/uv pip install -q --python $@ quixstreams vowpalwabbit orjson
