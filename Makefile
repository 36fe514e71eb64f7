PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# onnxruntime and dtaidistance have no wheels for Python 3.15, so what needs them gets an environment of its own.
PEER_PYTHON ?= python3.14
export PEER_VENV ?= .venv-peers
SAMPLES_VENV ?= .venv-samples

.PHONY: demo test lint bench peers-env peer-results samples-env docs clean

demo: $(VENV)/.installed
	$(BIN)/recognizer demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.installed-bench peers-env
	$(BIN)/python -m benchmarks.speed $(if $(ONLY),--only $(ONLY))

peers-env: $(PEER_VENV)/.installed

peer-results: peers-env
	$(PEER_VENV)/bin/python -m tests.dtw.peer_table

samples-env: $(SAMPLES_VENV)/.installed

docs: $(VENV)/.installed
	$(BIN)/python docs/build.py

clean:
	rm -rf $(VENV) $(PEER_VENV) $(SAMPLES_VENV) dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --only-binary :all: --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --only-binary :all: --editable ".[$*]"
	@touch $@

$(PEER_VENV)/bin/python $(SAMPLES_VENV)/bin/python:
	$(PEER_PYTHON) -m venv $(@:/bin/python=)

$(PEER_VENV)/.installed: benchmarks/remote/requirements.txt | $(PEER_VENV)/bin/python
	$(PEER_VENV)/bin/pip install --quiet --only-binary :all: --upgrade --requirement $<
	$(PEER_VENV)/bin/pip install --quiet --only-binary :all: --no-deps local-wake==0.1.2
	$(PEER_VENV)/bin/pip install --quiet pocketsphinx  # it has no wheel for this Python, and needs a C compiler
	@touch $@

$(SAMPLES_VENV)/.installed: Makefile | $(SAMPLES_VENV)/bin/python
	$(SAMPLES_VENV)/bin/pip install --quiet --only-binary :all: huggingface_hub piper-tts soundfile soxr torch transformers
	@touch $@
