# Each target does its own set-up: a virtual environment and, on Debian or Ubuntu, the system packages it needs.
PYTHON ?= python3
BIN := .venv/bin
# Each process loads torch and Qt, so more of them would cost much memory.
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4
QT_LIBRARIES := libgl1 libegl1 libglib2.0-0 libfontconfig1 libdbus-1-3 libxkbcommon0 libxkbcommon-x11-0 \
	libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 fonts-dejavu-core
# dciodvfy validates the DICOM that segladder writes, pdftotext reads its reports, and strace shows that the
# whole job opens no network socket.
TEST_TOOLS := dicom3tools poppler-utils strace

.PHONY: run demo test test-quick lint setup test-setup

run: setup
	$(BIN)/segladder

demo: setup
	$(BIN)/segladder demo

test: lint
	$(PYTEST)

test-quick: lint
	$(PYTEST) -m "not slow"

lint: test-setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

test-setup: .venv/installed-for-tests
	sh packaging/system-packages.sh $(TEST_TOOLS)

.venv/installed: pyproject.toml
	sh packaging/system-packages.sh python3-venv $(QT_LIBRARIES)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-for-tests: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
