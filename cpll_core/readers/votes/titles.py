"""What the title of a column of votes suggests that it holds."""

import re

from cpll_core.readers.labels import spelling_key

_PERSON = (
    "annotator|worker|rater|user|coder|judge|labell?er|reviewer|participant|person|contributor"
)
_ITEM = (
    "item|task|image|img|picture|photo|file|path|url|example|sample|instance|object|unit|question"
)
# The first that fits counts. Titles are in lower case, without spaces, hyphens and underscores.
KINDS = {
    "input": r"(input|data)\..*",  # what a tool showed, and nobody's answer
    "status": r".*status|reject(ed)?|(was)?cancell?ed",
    "time": r"(updated|created|submit(ted)?|completed)(at|time|on)?|time(stamp)?|date(time)?",
    "annotator": rf".*({_PERSON})(ids?|name|email)|{_PERSON}|completedby|email",
    "truth": r".*(gold|truth|expected|predict|majority|consensus).*|(true|correct|final|model).*",
    "label": r"answer\..*|(label|annotation|answer|response|vote|choice|class|category)s?\d*",
    "id": rf"id|({_ITEM})(id|name|path|url)?",
    "count": r"n|(n|num|number)(of)?votes|(vote)?counts?|freq(uency)?",
    "measure": r".*(confidence|seconds|duration|leadtime|score|agreement|reward|rate)",
    "bookkeeping": r"(annotation|assignment|hit|hittype|vote|row|project|batch)id|approve",
}
TITLES = frozenset(
    [
        *(f"{word}{ending}" for word in f"{_PERSON}|{_ITEM}".split("|") for ending in ("", "_id")),
        *("id", "label", "annotation", "answer", "vote", "workerid", "user_name"),
    ]
)


def _bare(title: str) -> str:
    return re.sub(r"[ _-]", "", spelling_key(title))


def kind_of(title: str) -> str | None:
    """Which of `KINDS` a title is of, if any."""
    return next((kind for kind, form in KINDS.items() if re.fullmatch(form, _bare(title))), None)


def family_of(title: str) -> str:
    """What label, label2 and label_3 have in common."""
    return re.sub(r"\d+", "", _bare(title))


def is_titled(title: str, *names: str) -> bool:
    """Whether it is one of these, in any case and however its words are joined."""
    return _bare(title) in names
