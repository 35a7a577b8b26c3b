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


def test_a_wide_latex_table_continues_below_with_the_columns_that_name_its_rows():
    names = {"cell": ["one", "one"], "method": ["first", "second"]}
    figures = {f"metric {number}": [f"0.{number}00 ± 0.010"] * 2 for number in range(1, 10)}
    latex = export.to_latex(pd.DataFrame(names | figures), "Caption", bold=[(1, "metric 9")])
    assert latex.count("one & second") == latex.count(r"\toprule") > 1
    assert all(latex.count(f"0.{number}00") == 2 for number in range(1, 10))
    assert r"\textbf{0.900" in latex
    assert export.to_latex(pd.DataFrame(names), "Caption").count(r"\begin{tabular}") == 1
