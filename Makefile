PYTHON ?= python3
BIN := .venv/bin
MXNET1 := $(CURDIR)/.venv-mxnet/bin/python
MXNET2 := $(CURDIR)/.venv-mxnet2/bin/python
ENVIRONMENTS := .venv/ready .venv-mxnet/ready .venv-mxnet2/ready
# Each variable is empty where that MXNet could not be installed.
WITH_MXNET := OMP_NUM_THREADS=1 MX2ONNX_MXNET_PYTHON="$$(ls "$(MXNET1)" 2>/dev/null)" \
	MX2ONNX_MXNET2_PYTHON="$$(ls "$(MXNET2)" 2>/dev/null)"

.PHONY: demo test lint record docs hunt

demo: .venv/ready
	$(BIN)/python examples/demo.py

test: $(ENVIRONMENTS)
	@for python in "$(MXNET1)" "$(MXNET2)"; do \
		[ ! -x "$$python" ] || "$$python" -m pytest -q --noconftest tests/live || exit 1; \
	done
	$(WITH_MXNET) $(BIN)/pytest -q -n auto --dist loadfile --whole-modules

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Stores MXNet's results for the tests: all of them, or TESTS=tests/ops/test_dense.py.
record: $(ENVIRONMENTS)
	$(WITH_MXNET) $(BIN)/pytest -q --record $(TESTS)

docs: .venv/ready
	$(BIN)/python scripts/list_operators.py

# The long forms of the property tests and of the differential tester.
SEED ?= 0
hunt: $(ENVIRONMENTS)
	MX2ONNX_EXAMPLES=5000 $(BIN)/pytest -q tests/test_properties.py
	$(WITH_MXNET) $(BIN)/python tests/hunt/run.py --seed $(SEED) --graphs 20000
	$(WITH_MXNET) $(BIN)/python tests/hunt/run.py --seed $(SEED) --graphs 2000 --mxnet 2

.venv/ready: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e '.[test,lint]'
	touch $@

.venv-mxnet/ready: setup.cfg
	scripts/mxnet_env.sh .venv-mxnet 1.9.1
	touch $@

.venv-mxnet2/ready: setup.cfg
	scripts/mxnet_env.sh .venv-mxnet2 2.0.0b1
	touch $@
