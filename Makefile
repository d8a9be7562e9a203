VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python .venv --constraints requirements.lock
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
# Under root the tests run PostgreSQL as another user, who may not be able to read the checkout.
PROGRAMS ?= $(if $(filter 0,$(shell id -u)),/opt/reid-sdk-tests,$(CURDIR)/.venv-programs)
# Test files are shared out among this many processes. 0 runs them in one, as a debugger needs.
WORKERS ?= 2
# The benchmarks whose figures depend on the bundled weights.
BENCHMARKS := accuracy speed strangers rescoring feedback backends tracking linking tracker_speed adapting \
	site_matching gallery_scale tracker_month server server_overload interfaces
CHECK_OPENCV := @$(BIN)/python -c 'import cv2' || { \
	echo "OpenCV needs libGL. Install it, and run make again:"; \
	echo "  Debian, Ubuntu: sudo apt-get install libgl1 libglib2.0-0"; \
	echo "  Fedora, RHEL:   sudo dnf install mesa-libGL glib2"; exit 1; }

.PHONY: demo test programs installs lint lock model gpu

demo: .venv/demo
	$(CHECK_OPENCV)
	$(BIN)/reid demo
	@echo "To run reid yourself, first: . $(BIN)/activate"

# uv compiles no bytecode, so without a cache every process would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

# Torch's and NumPy's idle threads would otherwise spin on the other process's core.
test installs: export OMP_NUM_THREADS = 1

test: .venv/all
	$(CHECK_OPENCV)
	-$(MAKE) --no-print-directory programs
	PATH="$$PATH:$(PROGRAMS)/bin" $(BIN)/python -m pytest -n $(WORKERS) --dist loadfile $(ARGS)

programs: $(PROGRAMS)/installed

installs: .venv/all
	.ci/installs

lint: .venv/all
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: .venv/base
	$(BIN)/uv pip compile pyproject.toml --universal --python-version $(VERSION) --group dev \
		--extra train --extra video --extra serve --extra postgres \
		--upgrade --no-header --no-annotate --quiet --output-file requirements.lock

model: .venv/all
	$(BIN)/python -m scripts.release_default $(or $(CKPT),default)
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name --publish || exit; done
	$(BIN)/python -m benchmarks.tracking --choices --publish

gpu: .venv/all
	$(INSTALL) --editable '.[tensorrt]'
	$(BIN)/python -m benchmarks.gpu

# A .venv of another Python is replaced.
.venv/python$(VERSION):
	@$(PYTHON) -V 2>/dev/null | grep -qF 'Python $(VERSION).' || { \
		echo "make needs Python $(VERSION): ONNX Runtime, orjson and TensorRT have no wheels for a later one."; \
		echo "Install it (uv python install $(VERSION), or pyenv install $(VERSION)), and run make again."; \
		echo "If it is not on the PATH as python$(VERSION), add PYTHON=/path/to/it."; exit 1; }
	$(PYTHON) -m venv --clear .venv
	@touch $@

.venv/base: .venv/python$(VERSION) requirements.lock
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	@touch $@

.venv/demo: .venv/base pyproject.toml
	$(INSTALL) --editable '.[video,serve]'
	@touch $@

.venv/all: .venv/base pyproject.toml
	$(INSTALL) --editable '.[train,video,serve,postgres]' --group dev
	@touch $@

$(PROGRAMS)/installed:
	@test -n "$(CONDA)" || { echo "No micromamba or conda: PostgreSQL and RTSP tests will skip."; exit 1; }
	$(CONDA) create --yes --quiet --prefix $(PROGRAMS) --override-channels --channel conda-forge \
		postgresql pgvector mediamtx
	@touch $@
