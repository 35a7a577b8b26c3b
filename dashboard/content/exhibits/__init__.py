"""What Compare and Paper show, as plain values: charts, a table and their text."""
