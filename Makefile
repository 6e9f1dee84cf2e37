PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.installed
COMPILED := .venv/.compiled
DATA ?=
ARGS ?=
MODEL ?= models/moore
TIMES ?= 2030 2035

.DEFAULT_GOAL := help
.PHONY: help install train serve predict demo test test-container lint typecheck bench calibrate check-install picture lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-16s%s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(COMPILED) ## Create .venv from the pinned versions

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "$$(grep '^uv==' requirements/dev.txt)"

# Without bytecode, every start spends 15 s compiling TensorFlow.
$(READY): pyproject.toml requirements/dev.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--requirements requirements/dev.txt --editable .
	@touch $@

# Once, and not in each test process at the same time.
$(COMPILED): $(READY) $(wildcard training/*/*.py)
	$(BIN)/python scripts/compile_kernels.py
	@touch $@

train: $(READY) ## Fit and publish a model: make train [DATA=file] [ARGS="--by volume"]
	@$(BIN)/growthcast train $(if $(DATA),"$(DATA)") $(ARGS)

$(MODEL): | $(READY)
	@$(BIN)/growthcast train $(if $(DATA),"$(DATA)") --out "$(MODEL)"

serve: $(READY) | $(MODEL) ## Serve it on ports 8500 (gRPC) and 8501 (REST): make serve [MODEL=dir]
	@$(BIN)/growthcast serve "$(MODEL)" $(ARGS)

predict: $(READY) ## Ask that server for forecasts: make predict [TIMES="2030 2035"]
	@$(BIN)/growthcast predict $(TIMES) --server localhost:8500 --name "$(notdir $(MODEL))" $(ARGS)

demo: $(READY) ## Train, serve on free ports, ask over gRPC, and stop
	@$(BIN)/python examples/demo.py

test: $(COMPILED) ## Run the tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

test-container: $(READY) ## Run the serving contract on the stock TF Serving image (needs Docker)
	CONTRACT_ENGINE=docker $(BIN)/pytest tests/serving/contract $(ARGS)

lint: $(READY) typecheck ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy needs the folders in the shape they are installed in.
typecheck: $(READY)
	@mkdir -p build/typecheck/growthcast
	@for part in cli model serving training; do ln -sfn ../../../$$part build/typecheck/growthcast/$$part; done
	MYPYPATH=build/typecheck $(BIN)/mypy -p growthcast

BENCH := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirements requirements/bench.txt
bench: $(READY) ## Time growthcast beside its peers: make bench [ARGS="fitting serving"]
	$(BENCH)
	$(BIN)/python -m benchmarks $(ARGS)

calibrate: $(READY) ## Train the combiner's weights, and score them on sets left out
	$(BENCH)
	$(BIN)/python -m calibration

check-install: $(READY) ## Install a wheel, a git URL and the lowest versions in clean environments, and use each
	scripts/check_install.sh

picture: $(READY) ## Redraw the README's picture
	$(BIN)/python scripts/draw_readme_picture.py

LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --upgrade --no-header --no-annotate
lock: | $(BIN)/uv ## Pin the latest releases of the dependencies of pyproject.toml in requirements/
	$(LOCK) --group dev --output-file requirements/dev.txt
	$(LOCK) --group dev --group bench --constraints requirements/dev.txt --output-file requirements/bench.txt
