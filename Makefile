PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint requirements.lock
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
# Under root the tests run PostgreSQL as another user, who may not be able to read the checkout.
PROGRAMS ?= $(if $(filter 0,$(shell id -u)),/opt/reid-sdk-tests,$(CURDIR)/.venv/programs)
# Test files are shared out among this many processes. 0 runs them in one, as a debugger needs.
WORKERS ?= 2
# The benchmarks whose figures depend on the bundled weights.
BENCHMARKS := accuracy speed strangers rescoring feedback backends tracking linking tracker_speed adapting \
	site_matching gallery_scale tracker_month server server_overload interfaces

.PHONY: demo test installs lint lock model gpu

demo: .venv/demo
	$(BIN)/reid demo
	@echo "To run reid yourself, first: . $(BIN)/activate"

# OpenMP's idle threads would otherwise spin on the other process's core.
test installs: export OMP_WAIT_POLICY = PASSIVE

test: .venv/all
	-$(MAKE) --no-print-directory $(PROGRAMS)/installed
	PATH="$$PATH:$(PROGRAMS)/bin" $(BIN)/python -m pytest -n $(WORKERS) --dist loadfile $(ARGS)

installs: .venv/all
	.ci/installs

lint: .venv/all
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: .venv/all
	$(BIN)/uv pip compile pyproject.toml --universal --python-version 3.10 --group dev \
		--extra train --extra video --extra serve --extra postgres \
		--no-header --no-annotate --quiet --output-file requirements.lock

model: .venv/all
	$(BIN)/python -m scripts.release_default $(or $(CKPT),default)
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name --publish || exit; done
	$(BIN)/python -m benchmarks.tracking --choices --publish

gpu: .venv/all
	$(PIP) --editable '.[tensorrt]'
	$(BIN)/python -m benchmarks.gpu

.venv/base: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(PIP) --editable .
	@$(BIN)/python -c 'import cv2' || { \
		echo "OpenCV needs libGL. Install it, and run make again:"; \
		echo "  Debian, Ubuntu: sudo apt-get install libgl1 libglib2.0-0"; \
		echo "  Fedora, RHEL:   sudo dnf install mesa-libGL glib2"; exit 1; }
	@touch $@

.venv/demo: .venv/base
	$(PIP) --editable '.[video,serve]'
	@touch $@

.venv/all: .venv/base
	$(PIP) --editable '.[train,video,serve,postgres]' --group dev
	@touch $@

$(PROGRAMS)/installed:
	@test -n "$(CONDA)" || { echo "No micromamba or conda: PostgreSQL and RTSP tests will skip."; exit 1; }
	$(CONDA) create --yes --quiet --prefix $(PROGRAMS) --override-channels --channel conda-forge \
		postgresql pgvector mediamtx
	@touch $@
