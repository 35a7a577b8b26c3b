"""Your data's controls, by the flags that do the same on the command line."""

import re

CONTROLS = {
    "--id-column": "Id column",
    "--label-column": "Label column",
    "--split-column": "Split column",
    "--candidates-column": "Candidates columns",
    "--class-columns": "Class columns",
    "--ignore-columns": "Ignore columns",
    "--encoding": "Encoding",
    "--logits": "The classes hold logits",
    "--label-base": "Label base",
    "--min-votes": "Votes that make a label a candidate",
    "--votes-id": "Votes' id column",
    "--votes-annotator": "Annotator column",
    "--votes-labels": "Columns of labels",
    "--votes-counts": "Columns of counts",
    "--leave-out": "Values to leave out",
    "--votes-first-id": "First row's number",
    "--revotes": "One person's different votes",
    "--partial-votes": "Allow many unmatched votes or rows",
}
_FLAG = re.compile(rf"(?:\b([Gg]ive|add) )?({'|'.join(CONTROLS)})(?![\w-])")
_VERBS = {None: "", "Give": "Choose ", "give": "choose ", "add": "choose "}


def in_page_terms(message: str) -> str:
    """A reader's message, with the page's controls in place of its flags."""
    return _FLAG.sub(lambda found: f"{_VERBS[found[1]]}“{CONTROLS[found[2]]}”", message)
