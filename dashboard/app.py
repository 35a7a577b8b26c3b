"""The Streamlit script: read the view from the URL, and draw its page."""

from dashboard.shell import draw

draw()
