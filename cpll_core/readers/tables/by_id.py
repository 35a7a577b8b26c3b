"""The earlier name of `Table`."""

from cpll_core.readers.tables.table import Table

TextTable = Table
