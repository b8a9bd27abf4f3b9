"""Verdicts on rows, findings and problems: in this file, and through the model in later ones."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ad_table
from ad_table import InputError, detect
from ad_table._engine.feedback import KINDS
from ad_table._io.options import TextOptions
from ad_table._io.reading import read_content

CHF, LARGE, GROSS = (10, 700), 20, 30


def payments(seed=0, changes=None, rows=2000):
    random = np.random.default_rng(seed)
    columns = {
        "invoice": [f"A{seed}-{n:05d}" for n in range(rows)],
        "day": [f"2024-03-{day:02d}" for day in random.integers(1, 29, rows)],
        "currency": random.choice(["EUR", "USD"], rows).tolist(),
        "amount": random.uniform(50, 150, rows).round(2).tolist(),
        "weight": random.uniform(5, 9, rows).round(2).tolist(),
    }
    usual = {CHF[0]: {"currency": "CHF"}, CHF[1]: {"currency": "CHF"}}
    usual |= {LARGE: {"amount": 2000.0}, GROSS: {"weight": 900.0}}
    for row, cells in (usual if changes is None else changes).items():
        for name, value in cells.items():
            columns[name][row] = value
    return pl.DataFrame(columns)


def flagged(result):
    return set(np.flatnonzero(result.flags).tolist())


def by_number(verdict, *rows):
    return pl.DataFrame({"row": [row + 1 for row in rows], "verdict": verdict})


def notes_of(result):
    return "\n".join(result.notes)


@pytest.fixture(scope="module")
def first():
    result = detect(payments())
    assert flagged(result) == {*CHF, LARGE, GROSS}
    return result


@pytest.mark.parametrize("batch_rows", [None, 600])
def test_a_cleared_finding_is_cleared_in_every_row_and_nothing_else_moves(first, batch_rows):
    result = detect(payments(), feedback=by_number("no", CHF[0], LARGE), batch_rows=batch_rows)
    assert flagged(result) == {GROSS}
    assert result.problems["column"].to_list() == ["weight"]
    others = np.delete(np.arange(2000), [*CHF, LARGE])
    np.testing.assert_allclose(result.scores[others], first.scores[others], atol=1e-9)
    assert not {suspect.row - 1 for suspect in result.suspects} & {*CHF, LARGE}
    assert "used 2 verdicts (0 yes, 2 no)" in notes_of(result)


def test_the_saved_model_spares_what_was_cleared_but_not_new_errors(tmp_path):
    detect(payments(), feedback=by_number("no", CHF[0], LARGE), save=tmp_path / "m.ad")
    fine = {1: {"currency": "chf"}, 2: {"amount": 2000.0}, 3: {"amount": 2100.0}}
    wrong = {4: {"currency": "XXQ"}, 5: {"amount": 90000.0}, 6: {"amount": 900.0}}
    wrong |= {7: {"amount": -2000.0}, 8: {"currency": "CHF", "weight": 500.0}}
    wrong |= {9: {"amount": 2000.0, "weight": 60.0}}
    result = ad_table.score(tmp_path / "m.ad", payments(1, fine | wrong))
    assert flagged(result) == set(wrong)
    assert "CHF" not in result.verdicts["reason"][8]


def test_score_adds_verdicts_to_its_model_and_a_yes_withdraws_them(tmp_path):
    model = tmp_path / "m.ad"
    detect(payments(), accept="extreme:weight", save=model)
    ad_table.score(model, payments(1), feedback=by_number("no", CHF[0]), save=model)
    assert flagged(ad_table.score(model, payments(2))) == {LARGE}
    real = pl.DataFrame({"kind": ["rare"], "column": "currency", "verdict": "yes"})
    assert flagged(ad_table.score(model, payments(2), feedback=real)) == {*CHF, LARGE}


def test_a_pair_is_cleared_only_beside_its_partner():
    cities = {"Bonn": "DE", "Paris": "FR", "Rome": "IT"}
    city = np.random.default_rng(0).choice(list(cities), 3000).tolist()
    country = [cities[name] for name in city]
    for row, name in enumerate(["Bonn", "Bonn", "Paris"]):
        city[row], country[row] = name, "IT"
    frame = payments(changes={}, rows=3000).with_columns(
        city=pl.Series(city), country=pl.Series(country)
    )
    assert flagged(detect(frame)) == {0, 1, 2}
    assert flagged(detect(frame, feedback=by_number("no", 0))) == {2}


@pytest.mark.parametrize(
    ("accept", "left"),
    [
        (["rare:currency"], {LARGE, GROSS}),
        (["Extreme: AMOUNT"], {*CHF, GROSS}),
        (["extreme"], set(CHF)),
        (["rare:amount"], {*CHF, LARGE, GROSS}),
    ],
)
def test_accepting_a_problem(accept, left):
    assert flagged(detect(payments(), accept=accept)) == left


def test_the_reports_file_with_moved_changed_and_missing_rows(first, tmp_path):
    large, gross = first.fingerprints([LARGE, GROSS])
    lines = [
        "row,fingerprint,kind,column,value,verdict",
        f"{LARGE + 1},{large},,,,no",
        f"{GROSS + 1},{gross},,,,no",
        "9000,,,,,no",
        ",,rare,'=currency,CHF,no",
        "5,,,,,",
    ]
    (tmp_path / "v.csv").write_text("\n".join(lines), encoding="utf-8-sig")
    changes = {LARGE: {"amount": 2000.0}, GROSS: {"weight": 800.0}}
    changes |= {40: {"currency": "CHF"}, 50: {"currency": "XXQ"}}
    later = payments(changes=changes)[1:].rename({"currency": "=currency"})
    later = later.rename({"amount": "=amount"})  # so that the columns sort as before
    result = detect(later, feedback=tmp_path / "v.csv")
    assert flagged(result) == {GROSS - 1, 49}
    assert "1 verdict whose row has changed (line 2 " in notes_of(result)
    assert "1 verdict matching no row of data frame (line 3 " in notes_of(result)


def test_fingerprints_never_change(first):
    assert first.fingerprints([0]) == ["r77b372d47cbbb5-0"]


def test_a_fingerprint_says_nothing_of_ignored_columns_and_outlives_the_option():
    one, other = (
        detect(payments().with_columns(pin=pin), ignore="pin").fingerprints([LARGE])
        for pin in (1, 2)
    )
    assert one == other
    verdicts = pl.DataFrame({"fingerprint": one, "verdict": "no"})
    assert flagged(detect(payments().with_columns(pin=3), feedback=verdicts)) == {*CHF, GROSS}


@pytest.mark.parametrize("ending", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("dropped", [[], ["invoice"]])
def test_a_sorted_scored_output_with_a_verdict_column(tmp_path, ending, dropped):
    # These columns are called like those of a file of verdicts.
    names = {"currency": "kind", "amount": "value", "weight": "column"}
    payments().drop(dropped).rename(names).write_csv(source := tmp_path / "in.csv")
    detect(source, output=(scored := tmp_path / f"scored{ending}"))
    marked = read_content(scored, scored, TextOptions()).frame.sort("column")
    marked = marked.with_columns(
        verdict=pl.when(pl.col("value").cast(float) > 999).then(pl.lit("No"))
    )
    result = detect(source, feedback=marked)
    assert flagged(result) == {*CHF, GROSS}
    assert "left out" not in notes_of(result)


def test_a_spreadsheets_spelling_is_no_change_but_another_value_is(first):
    marked = first.frame[[LARGE, GROSS]].with_columns(
        day=pl.col("day").str.to_date().dt.to_string("%-m/%-d/%Y"),
        amount=pl.col("amount").cast(str).str.replace(".", ",", literal=True),
        weight=pl.col("weight").replace(900, 9),
        verdict=pl.lit("no"),
    )
    result = detect(payments(), feedback=marked)
    assert flagged(result) == {*CHF, GROSS}
    assert "1 verdict whose row has changed (line 2 " in notes_of(result)


@pytest.mark.parametrize("name", ["id", "invoice"])
def test_rows_by_id(name):
    verdicts = pl.DataFrame({name: [f"A0-{LARGE:05d}", "B1"], "verdict": "no", "note": "seen"})
    result = detect(payments().reverse(), feedback=verdicts)
    assert flagged(result) == {1999 - row for row in (*CHF, GROSS)}
    assert "1 verdict matching no row" in notes_of(result)


def test_a_line_of_a_findings_file_clears_that_finding_only():
    frame = payments(changes={5: {"currency": "CHF", "weight": 900.0}, 6: {"amount": 2000.0}})
    lines = detect(frame).findings.filter(pl.col("column") != "weight", "flagged")
    frame[6, "amount"] = 3000.0
    result = detect(frame, feedback=lines.with_columns(verdict=pl.lit("no")))
    assert flagged(result) == {5, 6}
    assert set(result.problems["column"]) == {"amount", "weight"}
    assert "1 verdict whose row has changed" in notes_of(result)


def test_a_yes_is_a_known_anomaly_and_beats_its_problem():
    result = detect(payments(), feedback=by_number("yes", CHF[0], 3), accept="rare:currency")
    assert result.detector_name == "auto-labelled"
    assert np.flatnonzero(result.known).tolist() == [3, CHF[0]]
    assert flagged(result) >= {3, CHF[0], LARGE, GROSS}
    assert CHF[1] not in flagged(result)


def test_the_later_file_stands():
    files = [by_number("yes", LARGE), by_number("no", LARGE, GROSS)]
    result = detect(payments(), feedback=files)
    assert (flagged(result), result.detector_name) == (set(CHF), "auto")


def test_a_share_is_of_the_flags_before_the_verdicts():
    before = flagged(detect(payments(), contamination=0.01))
    after = flagged(detect(payments(), contamination=0.01, feedback=by_number("no", GROSS, LARGE)))
    assert (len(before), after) == (20, before - {GROSS, LARGE})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feedback": pl.DataFrame({"row": [1]})}, 'no column "verdict"'),
        ({"feedback": by_number("maybe", 1)}, 'not "maybe"'),
        ({"feedback": pl.DataFrame({"a": [1], "verdict": "no"})}, "which rows are meant"),
        ({"feedback": pl.DataFrame({"row": ["A1"], "verdict": "no"})}, "row's number"),
        ({"feedback": "absent.csv"}, "--feedback: cannot read absent.csv"),
        ({"accept": "rar:currency"}, 'did you mean "rare"'),
        ({"accept": "rare:curency"}, 'did you mean "currency"'),
        ({"accept": "rare", "time": "day"}, "not for a time series"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        detect(payments(), **options)


def test_the_output_never_replaces_the_verdicts(first, tmp_path):
    first.frame.with_columns(verdict=pl.lit("")).write_csv(path := tmp_path / "scored.csv")
    with pytest.raises(InputError, match="choose another name"):
        detect(payments(), feedback=path, output=path)


def test_a_file_without_verdicts_changes_nothing(first, tmp_path):
    (tmp_path / "v.csv").write_text("row,fingerprint,kind,column,value,verdict\n")
    result = detect(payments(), feedback=tmp_path / "v.csv")
    assert flagged(result) == flagged(first)
    assert "used 0 verdicts" in notes_of(result)


def test_every_kind_in_the_source_can_be_accepted():
    source = "".join(
        path.read_text() for path in Path(ad_table.__file__).parent.glob("_checks/**/*.py")
    )
    kinds = set(re.findall(r'(?:Findings|Wording)\(\s*"(\w+)"', source))
    assert "rare" in kinds
    assert kinds <= set(KINDS)


@pytest.mark.parametrize("option", ["output", "findings"])
@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_an_output_that_was_given_verdicts_is_not_replaced(tmp_path, option, ending):
    rows, path = payments(changes={LARGE: {"amount": 2000.0}}, rows=200), tmp_path / f"o.{ending}"
    for _ in range(2):
        result = detect(rows, detector="pca", **{option: path})
    written = result.frame if option == "output" else result.findings
    reviewed = written.select(pl.lit("no").alias("Verdict"), pl.all())
    if ending == "xlsx":
        reviewed.write_excel(path, worksheet="scored" if option == "output" else option)
    else:
        getattr(reviewed, f"write_{ending.replace('jsonl', 'ndjson')}")(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match='given a column "verdict"'):
        detect(rows, detector="pca", **{option: path})
    assert path.read_bytes() == before


def test_an_input_may_have_a_verdict_of_its_own(tmp_path):
    rows = payments(changes={}, rows=200).rename({"currency": "verdict"})
    for _ in range(2):
        detect(rows, detector="pca", output=tmp_path / "scored.csv")
    assert pl.read_csv(tmp_path / "scored.csv")["verdict"].equals(rows["verdict"])
