"""A table that lists no classes: its labels never turn into false ones."""

import pytest

from cpll_core import InputError
from cpll_core.readers.candidates import read_labels
from cpll_core.readers.ids import NO_ROW, IdMatcher
from cpll_core.readers.tables.table import Table

SHAPES = [["bar"], ["bar", "ring"], ["cross", "ring"], ["ring"], ["cross"]]


def read(cells, class_names=None):
    table = Table.of("f.csv", ["candidates"], [[cell] for cell in cells])
    return read_labels(table, class_names)


def sets_of(found):
    return [[found.class_names[k] for k in row.nonzero()[0]] for row in found.candidates]


@pytest.mark.parametrize("class_names", [None, ["bar", "cross", "ring"]])
@pytest.mark.parametrize(
    "write",
    [
        *(separator.join for separator in ("|", " ", ", ", ";")),
        str,
        lambda names: str(tuple(names)),
        lambda names: str(names).replace(",", ""),
        lambda names: str({"choices": names}).replace("'", '"'),
    ],
)
def test_every_way_to_write_a_set_gives_the_same_classes(write, class_names):
    found = read(map(write, SHAPES), class_names)
    assert (found.class_names, sets_of(found)) == (("bar", "cross", "ring"), SHAPES)


def test_a_column_of_ticks_per_class():
    names = ["bar", "cross", "ring"]
    rows = [[row, *(int(name in given) for name in names)] for row, given in enumerate(SHAPES)]
    for titles in (names, [f"candidate_{name}" for name in names]):
        found = read_labels(Table.of("f.csv", ["file", *titles], rows), skip=[0])
        assert (sets_of(found), found.columns) == (SHAPES, (1, 2, 3))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["bag, purse|(other)", "bag, purse", "(other)"], ["(other)", "bag, purse"]),
        (["bag, purse;shoe", "bag, purse"], ["bag, purse", "shoe"]),
        (["bag, purse", "(other)"], ["(other)", "bag, purse"]),
        (["['bag, purse', 'shoe']", "['shoe']"], ["bag, purse", "shoe"]),
        (["cat|dog", "cat;dog"], ["cat", "dog"]),
        (["sea lion", "lion", "sea otter"], ["lion", "sea lion", "sea otter"]),
        (
            ["red car|", "red bus", "blue car", "blue bus"],
            ["blue bus", "blue car", "red bus", "red car"],
        ),
        (["cat", "dog", "NA", ""], ["cat", "dog"]),
        (["3 7", "7 12"], ["12", "3", "7"]),
        (["[1, 0, 1]", "[0, 1, 0]"], ["0", "1", "2"]),
    ],
)
def test_every_class_is_a_real_one_and_has_rows(cells, expected):
    found = read(cells)
    assert list(found.class_names) == expected
    assert found.candidates.any(axis=0).all()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["bar ring", "bar cross", "cross ring"], "joined by spaces"),
        (['{"best": "bar", "never": ["ring"]}', "ring"], "which of its fields"),
    ],
)
def test_cells_that_cannot_be_told_from_a_class_are_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        read(cells)


@pytest.mark.parametrize(
    ("cells", "sets", "warning"),
    [
        (
            ["S", "s", "t"],
            [["S"], ["s"], ["t"]],
            "different classes, by their letter case: 'S' and",
        ),
        (["Ab|ab", "ab"], [["Ab", "ab"], ["ab"]], "different classes"),
        (["Cat", "cat|dog"], [["Cat"], ["Cat", "dog"]], "one class each: 'Cat' and 'cat'"),
    ],
)
def test_letter_case_is_never_settled_in_silence(cells, sets, warning):
    found = read(cells)
    assert sets_of(found) == sets
    assert warning in found.warnings[0]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("7", [0]),
        ("D:\\work\\shapes\\0007.PNG", [0]),
        ("0007.jpg", []),
        ("0001.png", [1, 2]),
        ("https://example.org/tuesday/0001.png?size=2", [2]),
        ("friday/0001.png", []),
        ("/data/upload/3/0a1b2c3d-photo_1.jpg", [3]),
        ("photo1.jpg", []),
    ],
)
def test_an_id_finds_every_file_that_it_could_name(name, rows):
    matcher = IdMatcher(["0007.png", "monday/0001.png", "tuesday/0001.png", "photo (1).jpg"])
    assert matcher.fitting(name) == rows
    assert matcher.find([name]).tolist() == (rows if len(rows) == 1 else [NO_ROW])
