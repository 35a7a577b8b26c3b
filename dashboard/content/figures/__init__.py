"""Pure functions from computed tables to Plotly figures."""
