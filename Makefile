PYTHON ?= python3
NEWEST ?= 3.14
BIN = .venv/bin
TESTS = --numprocesses 2 --dist loadfile $(ARGS)

.PHONY: install demo study test test-newest test-lowest fuzz benchmark lint image

install: .venv/with-test

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# fisherd with one extra.
.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable ".[$*]"
	touch $@

# Python compiles the few modules that are used, when they are first imported.
.venv/with-demo: PIP_FLAGS = --no-compile

demo: .venv/with-demo
	$(BIN)/fisherd demo

study: .venv/with-demo .venv/with-plot
	$(BIN)/fisherd study --demo --train 6 -o study

test: install
	$(BIN)/pytest $(TESTS)

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet uv

test-newest: $(BIN)/uv
	$(BIN)/uv venv --clear --python $(NEWEST) .venv-newest
	$(BIN)/uv pip install --quiet --python .venv-newest --editable ".[test]"
	.venv-newest/bin/pytest $(TESTS)

# The lowest of what users install, with today's test tools.
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --clear --python 3.11 .venv-lowest
	$(BIN)/uv pip compile --quiet --python .venv-lowest --resolution lowest-direct pyproject.toml \
		--extra heic --extra mqtt --extra plot --extra ray --output-file .venv-lowest/versions.txt
	$(BIN)/uv pip install --quiet --python .venv-lowest --constraint .venv-lowest/versions.txt \
		--editable ".[test]"
	.venv-lowest/bin/pytest $(TESTS)

fuzz: install
	$(BIN)/pytest --numprocesses 2 --hypothesis-profile long tests/test_fuzz.py tests/media/test_pictures.py \
		tests/web/test_fuzzed_requests.py tests/ops/test_fuzzed_backups.py \
		tests/household/test_whole_or_not_at_all.py

.PHONY: test-home-assistant
HASS_PYTHON ?= python3.14
HASS_VENV ?= .venv-hass

$(HASS_VENV)/installed: tests/home_assistant/requirements.txt
	$(HASS_PYTHON) -m venv $(HASS_VENV)
	$(HASS_VENV)/bin/pip install --quiet --requirement $<
	touch $@

# Home Assistant probes the network, so it gets only loopback. Its multicast needs a route there.
test-home-assistant: install $(HASS_VENV)/installed
	FISHERD_TEST_HASS=$(abspath $(HASS_VENV))/bin/python unshare --user --map-root-user --net sh -ec \
		'ip link set lo up; ip route add default dev lo src 127.0.0.1; $(BIN)/pytest tests/home_assistant'

.venv-peers/installed: benchmarks/peers-requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@

benchmark: install .venv-peers/installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

lint: install .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Buildah's default format has no health check.
image:
	buildah build --format docker --tag fisherd $(ARGS) .
