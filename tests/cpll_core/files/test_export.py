"""Exported tables."""

import pandas as pd

from cpll_core.files import export


def test_names_stay_text_in_exports():
    table = pd.DataFrame({"=name": ["<b>x</b>", "$a_1$", "*a*", "=1+1", "-3"]})
    assert export.to_csv(table).split() == ["'=name", "<b>x</b>", "$a_1$", "*a*", "'=1+1", "-3"]
    assert all(
        text in export.to_latex(table)
        for text in (r"\textless{}b\textgreater{}x", r"\$a\_1\$", "{*}a{*}")
    )
    assert all(text in export.to_markdown(table) for text in (r"\<b\>x", r"\$a\_1\$", r"\*a\*"))
