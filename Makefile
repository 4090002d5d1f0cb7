PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint test-gpu

run: .venv/.app
	$(BIN)/streamlit run app.py

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Fails rather than skips where CUDA does not work.
test-gpu: .venv/.dev
	$(BIN)/python -c "from aoc_app.core.devices import pick_device; pick_device('cuda')"
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/speed.py --device cuda

.venv/.app: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -r requirements.txt
	touch $@

.venv/.dev: .venv/.app
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	command -v chromium || $(BIN)/playwright install chromium || echo "Browser tests will be skipped."
	touch $@
