"""`python -m cpll_core`, for a checkout that is not installed."""

from cpll_core.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
