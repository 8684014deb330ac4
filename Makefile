# Every target sets up what it needs in .venv. Only Python 3.11 or later has to be installed.

PYTHON ?= python3
STUBS ?= client
WORKERS ?= 3
BIN := .venv/bin
LOCK := requirements-dev.txt
# Some locked versions have no wheels for older Macs, which take the newest that have.
ifeq ($(shell uname),Darwin)
VERSIONS := --only-binary faiss-cpu
else
VERSIONS := --constraint $(LOCK)
endif
PROTOS := $(wildcard proto/likewise/v1/*.proto)

# The tests start many processes, and each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test kernels bytecode lint format stubs check-stubs baseline lock bench crashes soak fuzz freeze test-deploy test-installs

help:
	@echo "make demo     serve a real table, retrieve from it and learn from feedback"
	@echo "make test     run the tests (ARGS='-k retry' passes options to pytest, WORKERS=0 is serial)"
	@echo "make test AREA=search    run one folder of tests/"
	@echo "make lint     check style, types, imports, the protos and the generated stubs"
	@echo "make format   format the code and sort its imports"
	@echo "make stubs    generate the gRPC stubs from proto/"
	@echo "make baseline hold today's protos and public names against breaking changes"
	@echo "make lock     renew the versions that development and CI use"
	@echo "make bench    measure speed beside other libraries"
	@echo "make test-deploy    check deploy/; needs Prometheus and docker-compose"
	@echo "make test-installs  install in each way that users do; needs Debian and root"
	@echo "make crashes, make soak, make fuzz    the long forms of those tests"

demo: .venv/.demo
	$(BIN)/python examples/demo.py $(ARGS)

# A file stays with one worker, so that its fixtures are built once and its tests keep their order.
# The workers fill the cores, so the idle threads of numerical libraries would only spin.
test: export OMP_NUM_THREADS = 1
test: export OPENBLAS_NUM_THREADS = 1
test: kernels
	$(BIN)/python -m pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder \
		$(addprefix tests/,$(AREA)) $(ARGS)

# Otherwise the first server of every worker would compile them.
kernels: .venv/.dev
	$(BIN)/likewise compile

# Otherwise, in a new .venv, every worker would compile the same imports at the same time.
bytecode: .venv/.dev
	$(BIN)/python -m pytest --collect-only -qqq

lint: .venv/.dev check-stubs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/buf lint proto
	$(BIN)/buf breaking proto --against proto/baseline.binpb

format: .venv/.dev
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

stubs: .venv/.dev
	rm -f $(STUBS)/likewise/v1/*_pb2*.py $(STUBS)/likewise/v1/*_pb2*.pyi
	$(BIN)/python -m grpc_tools.protoc -I proto --python_out=$(STUBS) \
		--plugin=$(BIN)/protoc-gen-mypy --mypy_out=quiet:$(STUBS) \
		--descriptor_set_out=$(STUBS)/likewise/v1/likewise.binpb --include_source_info $(sort $(PROTOS))
	$(BIN)/python -m grpc_tools.protoc -I proto --grpc_python_out=$(STUBS) \
		--plugin=$(BIN)/protoc-gen-mypy_grpc --mypy_grpc_out=quiet:$(STUBS) \
		proto/likewise/v1/likewise.proto

check-stubs: .venv/.dev
	@rm -rf build/stubs && mkdir -p build/stubs
	@$(MAKE) --silent stubs STUBS=build/stubs
	@diff -rq -x __init__.py -x __pycache__ build/stubs/likewise/v1 client/likewise/v1 \
		|| { echo "The stubs do not match proto/. Run: make stubs"; exit 1; }

# At a release, so that what it added is held too.
baseline: lint
	$(BIN)/python -m pytest --quiet tests/sdk/test_public_api.py
	PYTHONPATH=tests $(BIN)/python -m support.public_api
	$(BIN)/buf build proto --exclude-source-info --output proto/baseline.binpb

# With ARGS=--upgrade, every version moves to the newest. Otherwise only those that have to.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate --output-file $(LOCK) $(ARGS) pyproject.toml

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

test-deploy: .venv/.dev
	$(BIN)/python -m pytest tests/deploy/deployment.py

test-installs: kernels
	.ci/check-installs
	.ci/check-image

crashes: .venv/.dev
	KILL_ROUNDS=200 $(BIN)/python -m pytest tests/store/test_crashes.py -k kill_9
	KILL_ROUNDS=40 $(BIN)/python -m pytest tests/replicas/test_replicas.py -k killing

soak: .venv/.dev
	$(BIN)/python tests/soak.py

# Once for each new format of the store.
freeze: .venv/.dev
	PYTHONPATH=tests $(BIN)/python -m support.freeze $(ARGS)

fuzz: .venv/.dev
	FUZZ_ROUNDS=1200 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile \
		tests/api/test_fuzzing.py tests/api/test_openapi.py

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit(sys.argv[1])' \
		"Likewise needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12"
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml | $(BIN)/pip
	@echo "Installing Likewise and its dependencies into .venv"
	@$(BIN)/python -m pip install --quiet --prefer-binary --editable '.[demo]'
	@touch $@

$(BIN)/uv: | $(BIN)/pip
	@$(BIN)/python -m pip install --quiet $(VERSIONS) uv

.venv/.dev: pyproject.toml $(LOCK) | $(BIN)/uv
	@echo "Installing Likewise and its development tools into .venv"
	@$(BIN)/uv pip install --quiet --system-certs --python .venv $(VERSIONS) \
		--editable '.[dask,demo,dev,embeddings,mcp,postgresql,sklearn]'
	@touch $@ .venv/.demo
