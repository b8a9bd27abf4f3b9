"""Rare values and words that are a slip away from common ones."""

import numpy as np
import polars as pl

from ad_table import detect

from .tables import ROWS, flagged, invoices, leading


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
