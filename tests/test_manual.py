"""Every example in the README and the docs runs, and every link leads somewhere.

A page's blocks run in order in one empty folder. A block under a comment `<!-- needs: … -->`
cannot run here, so its commands are only parsed and its Python is only compiled.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import cpll_core.cli
import dashboard.site.cli
import training.cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ALL_PAGES = [
    *PAGES,
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("benchmarks/**/*.md")),
    *sorted(ROOT.glob("tools/*.md")),
]
BLOCK = re.compile(r"^(<!-- needs: [^\n]*-->\n+)?```(python|sh)\n(.*?)^```", re.M | re.S)
COMMANDS = {
    "cpll": cpll_core.cli.main,
    "cpll-train": training.cli.main,
    "cpll-dashboard export": dashboard.site.cli.main,
}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


class Parsed(BaseException):
    """Stops a command once argparse has accepted its arguments."""


def parse_only(script, monkeypatch):
    real_parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(*arguments, **keywords):
        real_parse(*arguments, **keywords)
        raise Parsed

    for line in script.replace("\\\n", " ").splitlines():
        for command, main in COMMANDS.items():
            if line.startswith(f"{command} "):
                with monkeypatch.context() as patch, pytest.raises(Parsed):
                    patch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
                    main(shlex.split(line.removeprefix(command), comments=True))


def run_script(script):
    commands_first = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        env=os.environ | {"PATH": commands_first},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{script}\n{done.stderr}"


@pytest.mark.parametrize("page", ALL_PAGES, ids=name_of)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {}
    for need, language, code in BLOCK.findall(page.read_text("utf-8")):
        can_run = page in PAGES and not need
        if language == "python":
            compiled = compile(code, name_of(page), "exec")
            if can_run:
                exec(compiled, variables)
        elif can_run:
            run_script(code)
        else:
            parse_only(code, monkeypatch)


def anchors(page):
    text = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", text, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ALL_PAGES, ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!http)([^) ]+)\)", page.read_text("utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
