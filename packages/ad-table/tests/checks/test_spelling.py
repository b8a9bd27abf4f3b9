"""Rare values and words that are a slip away from common ones."""

import numpy as np
import polars as pl

from ad_table import detect

from .tables import ROWS, flagged, invoices, leading, planted


def test_a_word_misspelt_in_free_text():
    rng = np.random.default_rng(0)
    things, verbs = ["printer", "monitor", "keyboard", "scanner"], ["replace", "inspect", "deliver"]
    notes = [f"{rng.choice(verbs)} the {rng.choice(things)} in room {i}" for i in range(ROWS)]
    notes[9] = "replace the keybaord in room 9"
    result = detect(invoices().with_columns(note=pl.Series(notes)))
    assert flagged(result, "spelling") == [9]
    assert leading(result, 9)["expected"] == "replace the keyboard in room 9"


def test_codes_that_lie_close_together_are_no_misspellings():
    rng = np.random.default_rng(0)
    codes = [a + b + c for a in "ABCDE" for b in "KLMN" for c in "XYZ"]
    odds = 1 / np.arange(1, len(codes) + 1) ** 1.5
    frame = invoices().with_columns(
        airport=rng.choice(rng.permutation(codes), ROWS, p=odds / odds.sum()),
        model=pl.Series([f"series {n}" for n in rng.geometric(0.3, ROWS)]),
    )
    assert flagged(detect(frame), "spelling") == []


def test_a_rare_country_is_no_misspelling_of_a_common_one():
    common = [
        a + b + c
        for a, b, c in zip(
            "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
            "KLMNOPQRSTUVWXYZABCDEFGHIJ",
            "QWERTYUIOPASDFGHJKLZXCVBNM",
            strict=True,
        )
    ]
    countries = np.random.default_rng(0).choice([*common, *["PRT"] * 40], ROWS)
    countries[7] = "PRI"
    assert flagged(detect(invoices().with_columns(country=countries)), "spelling") == []


def test_a_word_that_is_built_like_the_others_may_be_real():
    rng = np.random.default_rng(0)
    starts, ends = ["scal", "cal", "pal", "tal", "scar"], ["ales", "les", "es"]
    middles = ["ibor", "untam", "evid", "ogun", "yphen", "astr", "omb", "inkw"]
    words = [a + b + c for a in starts for b in middles for c in ends]
    names = [f"{rng.choice(words)} sales {n}" for n in range(ROWS)]
    names[8], names[9] = f"{words[0]} scales 8", f"{words[0]} sazles 9"
    found = detect(invoices().with_columns(shop=pl.Series(names))).findings
    assert found.filter("flagged", kind="spelling")["value"].to_list() == [names[9]]


def test_a_recurring_code_within_a_long_value_is_no_misspelling():
    branches = ["FISHER SCI CHI", "FISHER SCI ATL", "ACME TOOLS", "NORTH PAPER", "CITY FUEL"]
    frame = invoices().with_columns(shop=np.random.default_rng(0).choice(branches, ROWS))
    frame = planted(frame, "shop", "FISHER SCI CHU", list(range(0, ROWS, 150)))
    assert flagged(detect(planted(frame, "shop", "ACME TOLS", [7])), "spelling") == [7]
