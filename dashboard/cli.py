"""`cpll-dashboard`: `streamlit run` on our app with any of Streamlit's flags, or `export`."""

import sys
from pathlib import Path

from streamlit.web.cli import main as streamlit


def main() -> None:
    """Start the server, or write the static site."""
    if sys.argv[1:2] == ["export"]:
        from dashboard.site.cli import main as export  # the server starts sooner without

        sys.exit(export(sys.argv[2:]))
    streamlit(["run", str(Path(__file__).with_name("app.py")), *sys.argv[1:]], "streamlit")


if __name__ == "__main__":
    main()
