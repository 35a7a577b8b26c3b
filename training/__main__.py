"""`python -m training`, for a checkout that is not installed."""

from training.cli.parser import main

if __name__ == "__main__":
    raise SystemExit(main())
