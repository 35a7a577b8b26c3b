"""The scripts that make the shipped files. They are not installed."""
