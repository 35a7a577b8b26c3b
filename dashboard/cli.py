"""`cpll-dashboard`: `streamlit run` on our app, with any of Streamlit's flags."""

import sys
from pathlib import Path

from streamlit.web.cli import main as streamlit


def main() -> None:
    """Start the server."""
    streamlit(["run", str(Path(__file__).with_name("server.py")), *sys.argv[1:]], "streamlit")


if __name__ == "__main__":
    main()
