"""The Streamlit dashboard. It reads stored outputs, and never imports torch."""

MODEL_VARIABLE = "CPLL_MODEL"  # holds the folder that `cpll-dashboard FOLDER` serves
