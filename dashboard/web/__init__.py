"""The browser's code."""
