"""The widgets and the pages. No other folder imports Streamlit."""
