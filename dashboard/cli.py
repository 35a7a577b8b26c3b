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


def split_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The folders, and Streamlit's flags. Each of those takes a value."""
    folders = []
    flags = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_value = before.startswith("--") and "=" not in before
        if is_value or argument.startswith("-"):
            flags.append(argument)
        else:
            folders.append(argument)
    return folders, flags


def _serve_model(folders: list[str]) -> None:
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
    folders, flags = split_arguments(arguments)
    if folders:
        _serve_model(folders)
    streamlit(["run", str(Path(__file__).with_name("app.py")), *flags], "streamlit")


if __name__ == "__main__":
    main()
