"""The usual titles of the columns in a table of votes."""

import re

from cpll_core.readers.tables.table import title_key

_PERSON = (
    "annotator|worker|rater|coder|judge|labell?er|participant|person|contributor|user|reviewer"
)
_ITEM = (
    "item|task|image|img|picture|photo|file|path|url|example|sample|instance|object|unit|question"
    "|audio|video"
)
_LABEL = "label|annotation|answer|response|vote|choice|class|category"
# Each pattern is for a `title_key`, and the first one that fits gives the role.
ROLE_PATTERNS = {
    "input": r"(input|data)\..*",  # what a tool showed
    "answer": r"answer\..*",  # a field of a tool's form
    "status": r".*status|reject(ed)?|(was)?cancell?ed",
    "time": r"(updated|created|submit(ted)?|completed)(at|time|on)?|time(stamp)?|date(time)?",
    "annotator": rf".*({_PERSON})(ids?|name|email)|{_PERSON}|completedby|email",
    "label": rf"({_LABEL})s?\d*|candidates",
    "one person's label": rf"({_PERSON}|[awr])\d+",
    "id": rf"[#!]?(id|({_ITEM})(file)?(id|name|path|url)?)",
    "tally": r"n|(n|num|number)(of)?votes|(vote)?counts?|freq(uency)?",
    "other": (
        r".*(gold|truth|expected|predict|majority|consensus).*|(true|correct|final|model).*"
        r"|.*(confidence|seconds|duration|leadtime|score|agreement|reward|rate)"
        r"|(annotation|assignment|hit|hittype|vote|row|project|batch)id|approve"
        r"|(comment|note|remark)s?|feedback|source|split"
    ),
}
# A row with one of these is the header, rather than a title above it.
HEADER_TITLES = (
    *(f"{word}{ending}" for word in f"{_PERSON}|{_ITEM}".split("|") for ending in ("", "id")),
    *_LABEL.split("|"),
    *("id", "candidates", "filename", "user_name"),
)


def role_of(title: str) -> str | None:
    """Which of `ROLE_PATTERNS` a title fits, if any."""
    key = title_key(title)
    return next((role for role, form in ROLE_PATTERNS.items() if re.fullmatch(form, key)), None)


def field_name(title: str) -> str:
    """The name that a tool's user gave a field: "animal" for `Answer.animal.label`."""
    return title.split(".")[1] if role_of(title) in ("input", "answer") else title
