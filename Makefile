PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench lint docs pictures

demo: .venv/.plain
	$(BIN)/lminfer fit examples/cars.csv "mpg ~ weight + hp"
	@mkdir -p build
	$(BIN)/lminfer report examples/cars.csv "mpg ~ weight + hp + origin" --output build/cars.html

test: .venv/.dev
	$(BIN)/python -m pytest -q -n auto

# With these variables set, the peers run slower than they do for their users.
bench: .venv/.bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE $(BIN)/python -m benchmarks

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

pictures: .venv/.dev
	$(BIN)/python tools/pages.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Each stamp records an install, which is repeated when pyproject.toml changes.
.venv/.plain: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch .venv/.plain $@
