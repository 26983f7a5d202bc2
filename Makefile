# `make demo` and `make test` do all the set-up, into .venv.
PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
export VIDEO CORPUS

.PHONY: demo test lint models lock

demo: .venv/installed
	$(BIN)/lipbeam-tools demo -o build/demo $${VIDEO:+"--video=$$VIDEO"}

test: lint
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# CORPUS holds faces/train, speech/train and noise/train: see docs/training.md.
models: .venv/installed
	@test -d "$$CORPUS" || { echo "Name the corpus: make models CORPUS=folder" >&2; exit 1; }
	$(BIN)/pip install --quiet --constraint requirements.lock onnx torch==2.13.0
	$(BIN)/lipbeam-tools train "$$CORPUS/faces/train" -o models/lipbeam.npz
	$(BIN)/lipbeam-tools train "$$CORPUS/speech/train" --noise "$$CORPUS/noise/train" -o models/postfilter.onnx

lock: $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --extra tools --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o requirements.lock

.venv/installed: pyproject.toml requirements.lock hatch_build.py | $(BIN)/pip
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' || \
		{ echo "lipbeam needs Python 3.11 to 3.13; name one, as in: make PYTHON=python3.12" >&2; exit 1; }
	@# Debian and Ubuntu ship Python without the part that puts pip in an environment.
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { set -x; $(SUDO) apt-get update && $(SUDO) apt-get install -y \
		$$($(PYTHON) -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])'); }
	$(PYTHON) -m venv .venv
