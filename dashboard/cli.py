"""`cpll-dashboard`: `streamlit run` on our app with any of Streamlit's flags, or `export`."""

import os
import sys
from pathlib import Path

from streamlit.web.cli import main as streamlit

from dashboard import MODEL_VARIABLE

USAGE = """usage: cpll-dashboard [FOLDER] [--server.port PORT] [any flag of `streamlit run`]
       cpll-dashboard export FOLDER [--help]
       cpll-dashboard --version

Open the dashboard. With the FOLDER of `cpll-train fit`, it shows that model and its pictures."""


def _serve_model(folders: tuple[str, ...]) -> None:
    from cpll_core import InputError, open_folder

    try:
        if len(folders) > 1:
            raise InputError(f"Give one model's folder, not {len(folders)}: {', '.join(folders)}.")
        os.environ[MODEL_VARIABLE] = str(open_folder(folders[0]).path.resolve())
    except InputError as error:
        sys.exit(f"error: {error}")


def main() -> None:
    """Start the server, or write the static site."""
    # Our own packages are imported only where they are needed: the server starts sooner without.
    arguments = sys.argv[1:]
    if arguments[:1] == ["export"]:
        from dashboard.site.cli import main as export

        sys.exit(export(arguments[1:]))
    if "--version" in arguments:
        from cpll_core.cli.command_line import version_line

        print(version_line())
        return
    if {"-h", "--help"} & set(arguments):
        print(USAGE)
        return
    command = ["run", str(Path(__file__).with_name("app.py")), *arguments]
    # Streamlit's own parser tells its flags from the arguments that are left for us.
    parsed = streamlit.commands["run"].make_context("run", command[1:], resilient_parsing=True)
    if folders := parsed.params["args"]:
        _serve_model(folders)
    streamlit(command, "streamlit")


if __name__ == "__main__":
    main()
