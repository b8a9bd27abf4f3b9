import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ad_table import InputError, detect
from ad_table._schema.number_format import NumberFormat

SPELLINGS = {
    "thousands commas": lambda x: f"{x:,.2f}",
    "decimal comma": lambda x: f"{x:.2f}".replace(".", ","),
    "thousands points": lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "."),
    "no-break spaces": lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "\u202f"),
    "apostrophes": lambda x: f"{x:_.2f}".replace("_", "\u2019"),
    "dollars": lambda x: f"${x:,.2f}",
    "euros": lambda x: f"{x:.2f} €".replace(".", ","),
    "currency code": lambda x: f"USD {x:.2f}",
    "unit": lambda x: f"{x:.2f} kg",
    "percent": lambda x: f"{x:.2f}%",
    "padded": lambda x: f"  {x:.2f} ",
    "exponent": lambda x: f"{x:.8E}",
}


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_of_a_number(rows, save, clean, spell, separator):
    for row in rows[1:]:
        row[3] = spell(float(row[3]))
    result = detect(save(rows, delimiter=separator))
    assert_array_equal(result.scores, clean.scores)
    assert result.frame["amount"].to_list() == [row[3] for row in rows[1:]]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(1,200.50)", -1200.5),
        ("40-", -40),
        ("\u221240", -40),
        ("\uff14\uff10", 40),
        ("12,34,567", 1234567),
        ("1,5", None),
        ("0,500", None),
        ("1.2.3", None),
        ("2024-01", None),
        ("--4", None),
        ("inf", None),
        ("NaN", None),
        ("1e300", None),
    ],
)
def test_single_cells(text, value):
    assert NumberFormat().parse(pl.Series([text])).to_list() == [value]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(-(10**13), 10**13), st.sampled_from(".,"), st.sampled_from(["", "$", "€ "]))
def test_what_is_spelt_is_read_back(cents, decimal, prefix):
    format = NumberFormat(decimal, prefix)
    assert format.parse(pl.Series([format.spell(cents / 100, 2)]))[0] == cents / 100


@pytest.mark.parametrize(("mark", "decimal"), [(",", "point"), (".", "comma")])
def test_a_mark_that_could_be_either_is_asked_about(rows, save, mark, decimal):
    for row in rows[1:]:
        row[3] = f"{float(row[3]):_.0f}".replace("_", mark)
    path = save(rows, delimiter=";")
    with pytest.raises(InputError, match=r'"amount" holds .*--decimal'):
        detect(path)
    assert f"amount 48{mark}200 is high" in detect(path, decimal=decimal).suspects[0].reason


def test_one_slip_does_not_settle_the_mark():
    cells = [f"{900 + 70 * (i % 20):,}" for i in range(50)] + ["1,5"]
    with pytest.raises(InputError, match="--decimal"):
        detect(pl.DataFrame({"amount": cells}))


def test_another_column_settles_the_mark(rows, save):
    for row in rows[1:]:
        row[3], row[4] = f"{float(row[3]):_.0f}".replace("_", "."), row[4] + ",5"
    assert "amount 48.200 is high" in detect(save(rows, delimiter=";")).suspects[0].reason


def test_one_telling_cell_in_a_long_column_is_found():
    cells = [str(i % 50) for i in range(20_000)]
    cells[12_345] = "900,5"
    assert detect(pl.DataFrame({"x": cells})).suspects[0].row == 12_346


@pytest.mark.parametrize("word", ["pending", "12k", "#DIV/0!", "inf", "1e300"])
@pytest.mark.usefixtures("no_cell_checks")
def test_a_stray_word_is_a_reported_gap(rows, save, word):
    rows[3][3] = ""
    with_gap = detect(save(rows))
    rows[3][3] = word
    result = detect(save(rows))
    assert_array_equal(result.scores, with_gap.scores)
    assert f'amount "{word}" is not a usable number' in result.frame["reason"][2]
    assert f'first "{word}" in row 3' in result.notes[0]
    assert (with_gap.notes, with_gap.columns[3].gaps, result.columns[3].strays) == ([], 1, 1)


def test_a_stray_word_does_not_bring_in_a_constant_column(rows, save):
    for row in rows[1:]:
        row[4] = "0"
    rows[3][4] = "oops"
    result = detect(save(rows))
    assert result.columns[4].why == "one value throughout"
    assert '"oops"' in result.notes[0]
