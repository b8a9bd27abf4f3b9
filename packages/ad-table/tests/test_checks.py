"""Errors are planted in a table that is right by construction, and must be found and named."""

import zipfile
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ad_table
from ad_table import detect

ROWS = 1_500
BAD = [101, 403, 777, 1_203]
CITIES = ["Springfield", "Riverside", "Georgetown", "Arlington", "Madison", "Clayton"]


def invoices(seed=0, n=ROWS, first=0):
    rng = np.random.default_rng(seed)
    city, quantity = rng.integers(0, len(CITIES), n), rng.integers(1, 9, n)
    price = rng.uniform(20, 60, n).round(2)
    net = (quantity * price).round(2)
    tax, fee = (net * 0.07).round(2), rng.choice([0, 2.5, 5], n)
    ordered = np.datetime64("2024-01-01") + rng.integers(0, 300, n)
    return pl.DataFrame(
        {
            "invoice": [f"IN-{100_000 + first + i}" for i in range(n)],
            "city": np.array(CITIES)[city],
            "state": np.array(["IL", "CA", "TX", "VA", "WI", "MO"])[city],
            "channel": rng.choice(["telephone", "website", "counter"], n),
            "ordered": ordered,
            "shipped": ordered + rng.poisson(3, n),
            "quantity": quantity,
            "price": price,
            "net": net,
            "tax": tax,
            "fee": fee,
            "total": (net + tax + fee).round(2),
            "weight": rng.uniform(30, 50, n).round(1),
            "margin": rng.exponential(10, n).round(2),
        }
    )


def planted(frame, column, wrong, rows=BAD):
    """``wrong`` is an expression, or one value for all the rows."""
    wrong = wrong if isinstance(wrong, pl.Expr) else pl.lit(wrong, pl.String)
    cells = frame.with_columns(wrong.cast(pl.String).alias(column))[column].gather(rows)
    return frame.with_columns(frame[column].cast(pl.String).scatter(rows, cells))


def flagged(result, *kinds):
    """The positions of the rows with a flagged finding of one of these kinds."""
    found = result.findings.filter("flagged", pl.col("kind").is_in(kinds))
    return sorted({row - 1 for row in found["row"]})


def leading(result, row):
    return result.findings.filter(pl.col("row") == row + 1).row(0, named=True)


OWN_KINDS = ("rule", "dependency", "format", "spelling", "missing", "placeholder", "duplicate")
C = pl.col
ERRORS = {
    "sum": ("total", (C("total") + 0.9).round(2), "rule", "is not net + tax + fee"),
    "term of two rules": ("tax", (C("tax") + 1).round(2), "rule", "tax"),
    "product and sum": ("net", (C("net") + 3).round(2), "rule", "net"),
    "order": ("ordered", C("shipped") + timedelta(days=9), "rule", "is after shipped"),
    "sign": ("margin", -C("margin") - 1.5, "rule", "is negative"),
    "dependency": (
        "state",
        C("state").replace_strict({"IL": "CA"}, default="IL"),
        "dependency",
        "city",
    ),
    "letter for digit": ("invoice", C("invoice").str.replace("1", "l"), "format", "AA-999999"),
    "lost digit": ("invoice", C("invoice").str.replace("0", ""), "format", "AA-999999"),
    "spelling": ("channel", C("channel").str.replace("e", ""), "spelling", "looks like"),
    "blank": ("channel", None, "missing", "is empty, as in 4 of 1,500 rows"),
    "stray": ("weight", "4o.5", "format", "is not a usable number"),
    "stray date": ("ordered", "2024-31-31", "format", "is not a usable date"),
    "minus one": ("weight", "-1", "placeholder", "-1 looks like a placeholder"),
    "zero": ("weight", "0", "placeholder", "0 looks like a placeholder"),
    "nines": ("weight", "-9999", "placeholder", "-9999 looks like a placeholder"),
    "date placeholder": ("ordered", "1900-01-01", "placeholder", "looks like a placeholder"),
    "text placeholder": ("invoice", "xxx", "placeholder", "looks like a placeholder"),
    "extreme": ("margin", C("margin") + 80_000, "extreme", "is high"),
}


@pytest.mark.parametrize("seed", range(3))
def test_a_right_table_has_no_faulty_cell(seed):
    assert flagged(detect(invoices(seed)), *OWN_KINDS) == []


@pytest.mark.parametrize("error", ERRORS)
def test_an_error_ranks_first_and_is_named(error):
    column, wrong, kind, words = ERRORS[error]
    result = detect(planted(invoices(), column, wrong))
    assert sorted(np.argsort(-result.scores)[: len(BAD)]) == BAD
    assert result.flags[BAD].all()
    for row in BAD:
        first = leading(result, row)
        assert (first["column"], first["kind"]) == (column, kind)
        assert words in first["message"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "invoices.ad"
    detect(invoices(1, first=ROWS), save=path)
    return ad_table.load(path)


@pytest.mark.parametrize("error", ERRORS)
def test_a_saved_model_finds_it_in_a_later_file(model, error):
    column, wrong, kind, _ = ERRORS[error]
    result = model.score(planted(invoices(n=50), column, wrong, [7]).rename(str.upper))
    assert result.flags[7]
    assert (leading(result, 7)["column"], leading(result, 7)["kind"]) == (column.upper(), kind)
    assert set(flagged(result, *OWN_KINDS)) <= {7}


def test_a_later_file_may_lack_ids_or_write_dates_another_way(model):
    later = invoices(n=200).drop("invoice").with_columns(C(pl.Date).dt.strftime("%d %b %Y"))
    assert flagged(model.score(later), *OWN_KINDS) == []


@pytest.mark.parametrize("error", ["sum", "spelling", "dependency"])
def test_the_right_value_is_suggested(error):
    column, wrong, _, _ = ERRORS[error]
    result, right = detect(planted(invoices(), column, wrong)), invoices()[column]
    for row in BAD:
        assert type(right[row])(leading(result, row)["expected"]) == right[row]


def all_errors():
    frame = invoices()
    for n, (column, wrong, _, _) in enumerate(ERRORS.values()):
        spoilt = planted(invoices(), column, wrong, [80 * n])[column][80 * n]
        frame = planted(frame, column, spoilt, [80 * n])
    return pl.concat([frame, frame[[5]]])


def test_batches_find_the_same():
    frame = all_errors()
    assert_frame_equal(detect(frame, batch_rows=400).findings, detect(frame).findings)


def test_the_order_of_the_rows_does_not_matter():
    frame = all_errors()
    order = np.random.default_rng(0).permutation(len(frame))
    shuffled = flagged(detect(frame[order]), *OWN_KINDS)
    assert sorted(order[shuffled]) == flagged(detect(frame), *OWN_KINDS) != []


def test_a_wrong_total_is_not_also_blamed_on_its_terms():
    frame = invoices().select("net", "fee", total=(C("net") + C("fee")).round(2))
    frame = pl.concat(
        [frame[:7], pl.DataFrame({"net": 251.0, "fee": 2.5, "total": 343.5}), frame[7:]]
    )
    found = detect(frame).findings.filter(row=8)
    assert found["message"].str.head(40).to_list() == ["total 343.50 is not net + fee (253.50), "]


def test_leanings_and_measured_counts_are_not_even_listed():
    rng = np.random.default_rng(0)
    day = rng.integers(0, 150, ROWS)
    kind = np.where(rng.random(ROWS) < np.where(day % 4, 0.92, 0.3), "single", "party")
    frame = pl.DataFrame(
        {"day": [f"d{n}" for n in day], "kind": kind, "guests": rng.integers(0, ROWS, ROWS)}
    )
    assert detect(frame).findings.filter(C("kind").is_in(OWN_KINDS)).is_empty()


def test_a_misspelling_is_not_blamed_on_the_column_that_depends_on_it():
    frame = invoices().with_columns(label=C("city") + " branch")
    result = detect(planted(frame, "city", C("city") + "x"))
    assert result.findings.filter(C("row") == BAD[0] + 1)["column"].to_list() == ["city"]


@pytest.mark.parametrize(("value", "step"), [("-999", 4), ("9999", 4), ("9999", 400)])
def test_placeholders_are_flagged_however_many(value, step):
    rows = list(range(0, ROWS, step))
    assert flagged(detect(planted(invoices(), "weight", value, rows)), "placeholder") == rows


@pytest.mark.parametrize(
    "values",
    [
        pl.when(C("channel") == "website").then(-999).otherwise("weight"),
        pl.when(C("quantity") > 2).then(-999).otherwise("weight"),
        C("quantity") % 3 - 1,
        pl.when(C("quantity") == 1).then(0).otherwise("weight"),
    ],
    ids=["marks a kind of row", "fills most rows", "a scale from -1", "a segment of zeros"],
)
def test_values_that_only_look_like_placeholders(values):
    assert flagged(detect(invoices().with_columns(weight=values)), "placeholder") == []


def test_a_blank_where_such_rows_are_full():
    frame = invoices().with_columns(weight=pl.when(C("channel") != "counter").then("weight"))
    row = frame["channel"].index_of("website")
    result = detect(planted(frame, "weight", None, [row]))
    assert flagged(result, "missing") == [row]
    assert "with channel website" in leading(result, row)["message"]


def test_common_blanks_and_set_phrases_are_not_flagged():
    frame = planted(invoices(), "weight", None, list(range(0, ROWS, 10)))
    frame = planted(frame, "margin", "withheld", list(range(3, ROWS, 10)))
    assert flagged(detect(frame), *OWN_KINDS) == []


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


@pytest.mark.parametrize("start", [1, 990, 8_510])
def test_a_running_number_may_gain_a_digit(start):
    frame = invoices().with_columns(invoice=pl.format("A{}", pl.int_range(start, start + ROWS)))
    assert flagged(detect(frame), "format") == []


def test_a_pair_of_columns_decides_a_third():
    zones = (C("city").rank("dense") + C("channel").rank("dense")) % 3
    frame = invoices(n=4_000).with_columns(zone=pl.format("zone {}", zones))
    result = detect(planted(frame, "zone", pl.format("zone {}", (zones + 1) % 3), [50]))
    assert flagged(result, "dependency") == [50]


def test_text_that_is_part_of_another_column():
    frame = invoices().with_columns(path=pl.format("/scans/{}.pdf", "invoice"))
    result = detect(planted(frame, "path", "/scans/IN-999999.pdf", [50]))
    assert flagged(result, "rule") == [50]


@pytest.mark.parametrize("seed", range(12))
def test_any_short_formula_is_found_among_other_columns(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(3, 0.7, (600, 12)).round(2)
    terms = rng.choice(12, 2 + seed % 3 * (seed % 2 == 0) + (seed % 4 == 1), replace=False)
    signs = np.r_[1, rng.choice([1, 1, -1], len(terms) - 1)]
    result = np.prod(values[:, terms] ** signs, axis=1) if seed % 2 else values[:, terms] @ signs
    result[[5, 50, 500]] = 1.3 * result[[5, 50, 500]] + 1
    frame = pl.DataFrame(values).insert_column(seed, pl.Series("result", result.round(2)))
    assert flagged(detect(frame), "rule") == [5, 50, 500]


def test_a_sum_with_mostly_empty_terms_and_gaps():
    rng = np.random.default_rng(0)
    a, b = (rng.lognormal(6, 2, (2, 3_000)) * (rng.random((2, 3_000)) < [[0.3], [0.04]])).round()
    total = a + b
    total[7] += 50
    a[::20] = np.nan
    assert flagged(detect(pl.DataFrame({"a": a, "b": b, "total": total})), "rule") == [7]


@pytest.mark.parametrize("unit", [1, 100])
@pytest.mark.parametrize("share", [0.02, 0.4])
def test_a_discount_is_part_of_the_formula(share, unit):
    rng = np.random.default_rng(0)
    discount = rng.choice([0.1, 0.25], ROWS) * (rng.random(ROWS) < share)
    frame = invoices().select("quantity", "price", discount=pl.Series(discount) * unit)
    frame = frame.with_columns(due=(C("quantity") * C("price") * (1 - discount)).round(2))
    result = detect(planted(frame, "due", (C("due") + 2).round(2)))
    assert flagged(result, "rule") == BAD
    assert "quantity * price * (1 - discount" in leading(result, BAD[0])["message"]


def test_exceptions_that_another_column_explains_break_no_formula():
    is_export = pl.int_range(ROWS) % 40 == 0
    frame = invoices().select(
        "net",
        tax=pl.when(is_export).then(0).otherwise("tax"),
        market=pl.when(is_export).then(pl.lit("export")).otherwise(pl.lit("home")),
    )
    assert flagged(detect(frame), "rule") == []


@pytest.mark.parametrize(("blur", "found"), [("a cent", BAD), ("a long tail", [])])
def test_near_misses_break_no_formula(blur, found):
    rng = np.random.default_rng(0)
    off = 0.03 * (rng.random(ROWS) < 0.04) if blur == "a cent" else 0.005 * rng.standard_t(2, ROWS)
    off[BAD] = 0.9
    frame = invoices().select("price", "margin", due=(C("price") + C("margin") + off).round(2))
    assert flagged(detect(frame), "rule") == found


def test_tails_that_cross_by_chance_break_no_rule():
    rng = np.random.default_rng(0)
    level = rng.normal(28, 10, 5_000)
    frame = pl.DataFrame({"level": level, "later": level + rng.normal(2.8, 1, 5_000)})
    assert (frame["level"] < 0).any()
    assert (frame["later"] < frame["level"]).any()
    assert flagged(detect(frame), "rule") == []


@pytest.mark.parametrize("batch_rows", [None, 300])
@pytest.mark.parametrize("repeat", ["row", "entry", "key"])
def test_every_copy_is_flagged_and_points_to_another(repeat, batch_rows):
    frame = invoices()
    again = {
        "row": frame[BAD],
        "entry": frame[BAD].with_columns(C("invoice").str.replace("-1", "-2")),
        "key": invoices(5)[BAD],
    }[repeat]
    result = detect(pl.concat([frame, again]), batch_rows=batch_rows)
    assert flagged(result, "duplicate") == [*BAD, *range(ROWS, ROWS + len(BAD))]
    assert leading(result, BAD[0])["message"].endswith(f"row {ROWS + 1:,}")
    assert leading(result, ROWS)["message"].endswith(f"row {BAD[0] + 1}")
    assert leading(result, ROWS)["message"].startswith("invoice IN-") == (repeat != "entry")
    assert leading(result, ROWS)["column"] == ("invoice" if repeat == "key" else None)


def test_a_repeated_entry_number_does_not_hide_an_entry_made_twice():
    frame = planted(invoices(), "invoice", "IN-100001", [2])
    again = frame[[50]].with_columns(invoice=pl.lit(f"IN-{100_000 + ROWS}"))
    assert flagged(detect(pl.concat([frame, again])), "duplicate") == [1, 2, 50, ROWS]


def test_a_saved_model_finds_repeats_within_the_later_file(model):
    later = invoices(3, 100)
    assert flagged(model.score(pl.concat([later, later[[4]]])), "duplicate") == [4, 100]


def test_repeats_that_are_normal():
    rng = np.random.default_rng(0)
    by_chance = invoices().select("city", "channel", "ordered", "quantity")
    assert 0 < by_chance.is_duplicated().mean() < 0.06
    common = invoices().drop("invoice")[rng.integers(0, ROWS, ROWS)]
    drawn = pl.Series([f"T{n}" for n in rng.integers(100_000, 300_000, ROWS)])
    assert drawn.is_duplicated().any()
    amounts = pl.DataFrame({"net": rng.uniform(0, 3_000, ROWS).round(2)})
    amounts = amounts.with_columns(tax=(C("net") / 5).round(2), is_large=C("net") > 1_000)
    assert amounts.is_duplicated().any()
    for frame in (by_chance, common, amounts, invoices().with_columns(invoice=drawn)):
        assert flagged(detect(frame), "duplicate") == []


@pytest.mark.parametrize("factor", [1e4, 1e-4])
def test_a_group_that_is_odd_as_a_whole(factor):
    rng = np.random.default_rng(0)
    supplier = np.r_[[4] * 15, rng.integers(0, 4, ROWS)]
    amount = rng.lognormal(8, 0.4, len(supplier)) * np.array([1, 3, 10, 30, factor])[supplier]
    result = detect(pl.DataFrame({"supplier": np.array(list("ABCDE"))[supplier], "sum": amount}))
    assert result.by == ["supplier"]
    assert sorted(np.argsort(-result.scores)[:15]) == list(range(15))
    assert result.flags[:15].all()


def test_a_saved_model_watches_constant_columns(tmp_path):
    frame = invoices().with_columns(refund=0, currency=pl.lit("EUR"), month=3)
    detect(frame, save=tmp_path / "m.ad")
    later = frame[:100].with_columns(refund=pl.lit("0.00"), month=4)
    later = planted(planted(later, "refund", "12", [5]), "currency", "RUB", [6])
    result = ad_table.score(tmp_path / "m.ad", later)
    found = result.findings.filter(C("column").is_in(["refund", "currency", "month"]))
    assert found.select("row", "expected", "flagged").rows() == [(6, "0", True), (7, "EUR", True)]


def test_codes_are_told_from_quantities_by_their_values():
    rng = np.random.default_rng(0)

    def drawn(values):
        return rng.choice(np.asarray(values).astype(np.int64), 3_000)

    codes = {
        "a": drawn(5_142_000_000 + rng.integers(0, 999_999, 200)),
        "b": drawn(rng.integers(10_000, 99_999, 200)),
        "c": drawn(rng.choice([20_100, 20_800, 38_100, 60_600], 200) + rng.integers(0, 99, 200)),
    }
    quantities = {
        "d": drawn(rng.lognormal(10.8, 0.25, 200)),  # each employee's salary, month after month
        "e": drawn(100 * rng.integers(100, 999, 200)),
        "f": rng.normal(50_000, 100, 3_000).round(),
        "g": drawn(rng.lognormal(12, 2, 200)),
    }
    roles = {use.name: use.role for use in detect(pl.DataFrame(codes | quantities)).columns}
    assert roles == dict.fromkeys(codes, "id") | dict.fromkeys(quantities, "number")


def test_a_model_holds_nothing_of_ignored_columns(tmp_path):
    frame = invoices().with_columns(secret=C("city") + " hush", fixed=pl.lit("hush"))
    detect(frame, ignore=["secret", "fixed"], save=tmp_path / "m.ad")
    with zipfile.ZipFile(tmp_path / "m.ad") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"Springfield" in content
    assert not any(word in content for word in (b"hush", b"secret", b"fixed"))


RULES = {
    "total = net + tax + fee": pl.lit(False),
    "tax = net * 0.07 AND net + tax <= total": pl.lit(False),
    "TOTAL <> net + tax": C("fee") == 0,
    '"price" between 21 and 59': ~C("price").is_between(21, 59),
    "state in ('IL', 'CA') or quantity > 1": ~C("state").is_in(["IL", "CA"]) & (C("quantity") < 2),
    "ordered >= '2024-01-05'": C("ordered") < date(2024, 1, 5),
    "shipped <= ordered + interval '7 days'": C("shipped") > C("ordered") + timedelta(days=7),
    "invoice not like '%77'": C("invoice").str.ends_with("77"),
    "case when fee = 0 then net + tax else 0 end = total": C("fee") != 0,
    "length(city) > 7 or city = 'select from'": C("city").str.len_chars() <= 7,
}


@pytest.mark.parametrize("rule", RULES)
def test_a_declared_rule(rule):
    frame = invoices(n=400)
    broken = frame.with_row_index().filter(RULES[rule])["index"].to_list()
    assert flagged(detect(frame, rules=[rule]), "rule") == broken


def test_a_declared_rule_is_saved_and_passes_blanks(tmp_path):
    frame = invoices(n=100).with_columns(refund=0)
    detect(frame, rules=["weight < 55", "refund = 0"], save=tmp_path / "m.ad")
    later = planted(planted(frame, "weight", "55.5", [3]), "weight", None, [4])
    result = ad_table.score(tmp_path / "m.ad", planted(later, "refund", "2", [8]), batch_rows=30)
    assert flagged(result, "rule") == [3, 8]
    assert leading(result, 3)["message"] == "weight 55.5 breaks the rule weight < 55"
    with pytest.raises(ad_table.InputError, match='no column "refund"'):
        ad_table.score(tmp_path / "m.ad", frame.drop("refund"))


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("net in (select net from read_csv('{}'))", "select is not allowed"),
        ("net in (from read_csv('{}'))", 'no column "from"'),
        ("net > avg(net)", "avg is not allowed"),
        ("net > 0) AS a, (net", "brackets"),
        ("net > 0; drop table self", "cannot be read"),
        ("nett > 0", 'did you mean "net"'),
        ("net + tax", "true or false"),
        ("net >", "--rule"),
        ("city > 3 * net", "--rule"),
        ("1 = 1", "names no column"),
        ("margin > 0", "--ignore"),
    ],
)
def test_a_rule_that_cannot_be_used(rule, words, tmp_path):
    invoices(n=50).write_csv(tmp_path / "other.csv")
    with pytest.raises(ad_table.InputError, match=words):
        detect(invoices(n=50), rules=rule.format(tmp_path / "other.csv"), ignore="margin")


@pytest.mark.parametrize("batch_rows", [None, 400])
@pytest.mark.parametrize("as_numbers", [False, True])
def test_rows_that_were_loaded_twice_are_flagged_however_many(as_numbers, batch_rows):
    frame = invoices()
    if as_numbers:
        frame = frame.select("price", "weight", "margin", entry=pl.int_range(ROWS) + 5_000)
        frame = frame.with_columns(pl.when(C("price") > 22).then("margin"))
    result = detect(pl.concat([frame, frame[:400]]), batch_rows=batch_rows)
    assert flagged(result, "duplicate") == [*range(400), *range(ROWS, ROWS + 400)]
    assert np.median(result.scores[:400]) < result.scores[ROWS:].min()


@pytest.mark.parametrize("again", [3, 30])
def test_a_customer_may_order_twice(again):
    people = [
        f"{a}.{b}{c}@example.com"
        for a in CITIES
        for b in "abcdefghijklmnop"
        for c in "abcdefghijklmnop"
    ]
    frame = invoices().with_columns(email=pl.Series(people[: ROWS - again] + people[:again]))
    assert flagged(detect(frame), "duplicate") == []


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


def test_a_kind_of_row_may_be_exempt_from_holding_a_part():
    path = pl.when(pl.int_range(ROWS) % 50 > 0).then(pl.format("/scans/{}.pdf", "invoice"))
    frame = invoices().with_columns(path=path.otherwise(pl.lit("/scans/paper.pdf")))
    frame = frame.with_columns(
        channel=pl.when(path.is_null()).then(pl.lit("post")).otherwise("channel")
    )
    assert flagged(detect(planted(frame, "path", "/scans/IN-999999.pdf", [51])), "rule") == [51]


def test_garbled_text():
    frame = invoices().with_columns(note=pl.format("SÃO PAULO café {}", pl.int_range(ROWS)))
    frame = planted(frame, "note", C("note").str.replace("é", "\ufffd"), [9])
    result = detect(planted(frame, "note", "café 8".encode().decode("cp1252"), [8]))
    assert flagged(result, "format") == [8, 9]
    assert leading(result, 8)["expected"] == "café 8"


def test_the_last_bits_of_a_float_break_no_rule(tmp_path):
    frame = invoices().with_columns(
        tariff=C("city").str.len_chars() * 1.1, rate=0.3, paid=C("net") - C("fee")
    )
    noisy = pl.int_range(ROWS) % 500 == 0
    frame = frame.with_columns(
        pl.when(noisy).then(C("tariff", "rate") * (1 + 4e-16)).otherwise(C("tariff", "rate")),
        margin=pl.when(noisy).then(0.3 - 0.2 - 0.1).otherwise("margin"),
    )
    assert flagged(detect(frame, save=tmp_path / "m.ad"), "rare", *OWN_KINDS) == []
    later = ad_table.score(tmp_path / "m.ad", frame[:15].cast({pl.Float64: pl.Float32}))
    assert flagged(later, "rare", *OWN_KINDS) == []


def test_columns_that_mostly_agree_keep_no_formula():
    rng = np.random.default_rng(0)
    ticked, booked = rng.random(ROWS) < 0.02, rng.integers(1, 15, ROWS)
    frame = pl.DataFrame(
        {
            "ticked": ticked * 1.0,
            "confirmed": (ticked ^ (rng.random(ROWS) < 0.007)) * 1.0,
            "booked": booked,
            "stayed": booked + (rng.random(ROWS) < 0.04),
        }
    )
    assert flagged(detect(frame), "rule") == []


def test_long_numbers_named_like_codes_are_codes_at_any_length():
    rng = np.random.default_rng(0)
    numbers = (10 ** rng.uniform(8, 13, 400)).astype(np.int64)[np.r_[:400, :80]]
    frame = pl.DataFrame({"SHOPNUM": numbers, "bytes": numbers[::-1]})
    assert [use.role for use in detect(frame).columns] == ["id", "number"]


def test_long_numbers_of_one_length_are_codes_however_often_they_recur():
    rng = np.random.default_rng(0)
    tracts = 42_003_000_000 + 100 * rng.choice(6_000, 400, replace=False)
    frame = pl.DataFrame({"tract": np.r_[tracts, tracts[:80]], "visits": rng.poisson(9, 480)})
    assert [use.role for use in detect(frame).columns] == ["id", "number"]


@pytest.mark.parametrize(("first", "expected"), [(99_700, []), (999_700, []), (20_000, [300])])
def test_nines_are_no_placeholder_in_a_running_number_that_passes_them(first, expected):
    ids = np.arange(first, first + 600)
    ids[299] = max(ids[299], 99_999)
    found = detect(pl.DataFrame({"id": ids, "n": np.arange(600) % 7})).findings
    assert found.filter(kind="placeholder")["row"].to_list() == expected


def test_a_gross_term_is_blamed_for_the_sum_that_it_breaks():
    result = detect(planted(invoices(), "fee", pl.col("fee") + 25_000))
    assert {leading(result, row)["column"] for row in BAD} == {"fee"}


def test_a_long_tail_does_not_lift_weak_findings_above_far_rows():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.standard_t(1.5, (20_000, 2)), ["a", "b"])
    is_blank = np.arange(20_000) % 80 == 0  # a few too many for a flag
    result = detect(frame.with_columns(note=pl.Series(np.where(is_blank, "", "ok"))))
    assert result.findings.filter(kind="missing", flagged=False).height > 200
    assert np.median(result.verdicts["anomaly_rank"].to_numpy()[is_blank]) > 1_000
