from numpy.testing import assert_allclose

from cpll_core import Setup, repeat
from cpll_core.comparison.rule_tables import rules_over_splits
from cpll_core.conformal.rules import RULES


def test_each_rule_has_the_figures_of_repeat(outputs):
    setup = Setup("raps", class_conditional=True, epsilon=0.3, verified=100, offsets=True)
    setups = [setup.with_rule(rule) for rule in (*RULES, "oracle")]
    found = rules_over_splits(outputs, 0.2, setups, splits=2)
    assert len(found) == len(RULES) + 1
    for rule, table in found.items():
        assert_allclose(table, repeat(outputs, 0.2, setup.with_rule(rule), 2)[table.columns])
