# Each target makes its own virtual environment. The dashboard's has no torch, so it is quick.
PYTHON ?= python3

.PHONY: run test lint

run: .venv/installed
	.venv/bin/cpll-dashboard $(ARGS)

test: .venv-dev/installed
	OMP_NUM_THREADS=1 .venv-dev/bin/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv-dev/installed
	.venv-dev/bin/ruff check .
	.venv-dev/bin/ruff format --check .
	.venv-dev/bin/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -r requirements.txt
	touch $@

.venv-dev/installed: pyproject.toml
	$(PYTHON) -m venv .venv-dev
	.venv-dev/bin/pip install -e ".[train,slurm,dev]"
	command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| .venv-dev/bin/playwright install chromium
	touch $@
