"""The Streamlit dashboard. It reads stored outputs, and never imports torch."""
