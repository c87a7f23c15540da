PYTHON ?= python3
BIN = .venv/bin

.PHONY: install demo study test fuzz benchmark lint

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

demo: install
	$(BIN)/fisherd demo

study: install
	$(BIN)/fisherd study --demo --train 6 -o study

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

fuzz: install
	$(BIN)/pytest --numprocesses 2 --hypothesis-profile long tests/test_fuzz.py tests/media/test_pictures.py \
		tests/household/test_whole_or_not_at_all.py

.venv-peers/installed: benchmarks/peers-requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@

benchmark: install .venv-peers/installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

lint: install
	$(BIN)/pip install --quiet --editable ".[lint]"
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
