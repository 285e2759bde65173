# Each target does its own set-up: a virtual environment and, on Debian or Ubuntu, Qt's system libraries.
PYTHON ?= python3
BIN := .venv/bin
QT_LIBRARIES := libgl1 libegl1 libglib2.0-0 libfontconfig1 libdbus-1-3 libxkbcommon0 libxkbcommon-x11-0 \
	libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 fonts-dejavu-core

.PHONY: run demo test lint setup

run: setup
	$(BIN)/segladder

demo: setup
	$(BIN)/segladder demo

test: lint
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml
	sh packaging/system-packages.sh python3-venv $(QT_LIBRARIES)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
