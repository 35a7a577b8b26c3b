"""What Compare and Paper show, as plain values: charts, a table and their words. No widgets."""
