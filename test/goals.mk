# The goals that set themselves up. docs/benchmark.md explains the options of bench.

ROWS ?= 2000000
PEERS ?= stock $(if $(shell command -v $(DUCKDB)),duckdb)
QUERIES ?= core wider
PARTS ?= queries
REPEATS ?= 5
PLANNER_ROWS ?= 1000000
DUCKDB ?= duckdb
# Under root the benchmark runs as nobody, who may be unable to reach the first Python on PATH.
SYSTEM_PYTHON = /usr/bin/python3

BUILD = $(MAKE) --no-print-directory -s -j$(shell nproc)
OTHER_GOALS = $(filter-out $(SELF_CONTAINED_GOALS),$(MAKECMDGOALS))

.PHONY: $(SELF_CONTAINED_GOALS) $(OTHER_GOALS)
# The goals share one build directory.
.NOTPARALLEL:

demo:
	@test/install-missing build server
	@echo 'Building. With nvcc, the first time takes a few minutes.'
	@TEST_HOOKS= test/in-sandbox test/demo

test:
	@test/install-missing build server tap
	@$(BUILD) TEST_HOOKS=1 build/engine_test
	build/engine_test
	test/in-sandbox test/sql-tests

test-gpu:
	@test/install-missing build server tap
	@$(BUILD) TEST_HOOKS=1 all build/engine_test
	@test/on-gpu

bench:
	@test/install-missing build server python
	@rm -f build/results/benchmark.*
	@TEST_HOOKS= test/in-sandbox env PYTHONPATH=test $(SYSTEM_PYTHON) -m bench --rows='$(ROWS)' --peers='$(PEERS)' \
		--queries='$(QUERIES)' --parts='$(PARTS)' --repeats='$(REPEATS)' --planner-rows='$(PLANNER_ROWS)' \
		--duckdb='$(DUCKDB)' --settings='$(SETTINGS)' --stock-limit='$(STOCK_LIMIT)' $(if $(CORES),--cores='$(CORES)')

bench-kernels:
	@test/install-missing build server
	@$(BUILD) build/kernel_bench
	build/kernel_bench $(ARGS)

lint:
	@test/install-missing build server lint
	@test/lint

# As in `make clean test`: these need PGXS, so they get a make of their own.
$(OTHER_GOALS):
	@$(MAKE) --no-print-directory $@
