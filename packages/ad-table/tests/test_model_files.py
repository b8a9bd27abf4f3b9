import datetime as dt
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import GaussianNB

from ad_table import InputError, detect, score
from ad_table._features.relations import Relation
from ad_table._persist.model_file import FORMAT_VERSION
from ad_table._persist.packing import Packer, unpack, untrusted_types
from ad_table._schema.number_feature import NumberFeature
from ad_table._schema.number_format import NumberFormat

STORED = Path(__file__).with_name("stored")


def orders(count=300, seed=0, start=dt.date(2024, 1, 1)):
    """Every kind of column that a model can hold."""
    rng = np.random.default_rng(seed)
    product, city = rng.integers(0, 4, (2, count))
    items = rng.lognormal(4, 0.7, count).round()
    ordered = [start + dt.timedelta(int(n)) for n in rng.integers(0, 90, count)]
    return pl.DataFrame(
        {
            "order_id": np.arange(count),
            "product": [f"p{n}" for n in product],
            "items": items,
            "amount": (items * 3.0**product * rng.lognormal(0, 0.05, count)).round(2),
            "city": np.array(["Lyon", "Nice", "Bonn", "Kiel"])[city],
            "country": np.array(["FR", "DE"])[city // 2],
            "urgent": rng.random(count) < 0.3,
            "ordered": ordered,
            "paid": [day + dt.timedelta(int(rng.integers(5, 15))) for day in ordered],
        }
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "orders.ad"
    return path, detect(orders(), by="product", save=path)


def rewritten(path, target, change):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        index = json.loads(members["model.json"])
        change(index, members)
        for name, content in (members | {"model.json": json.dumps(index)}).items():
            new.writestr(name, content)
    return target


def test_the_training_rows_score_as_they_did_in_any_order_or_company(saved):
    path, fitted = saved
    frame = orders()
    assert score(path, frame).verdicts.equals(fitted.verdicts)
    shuffled = frame.select(frame.columns[::-1]).rename({"amount": " AMOUNT"}).with_columns(new=1)
    assert_allclose(score(path, shuffled.reverse()).scores[::-1], fitted.scores, atol=1e-9)
    assert_allclose(score(path, frame[7]).scores, fitted.scores[7], atol=1e-9)


def test_a_file_spelt_another_way_scores_the_same(saved, tmp_path):
    frame = orders().with_columns(pl.col("urgent").cast(pl.Int8))
    frame.write_csv(tmp_path / "de.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    assert_array_equal(score(saved[0], tmp_path / "de.csv").scores, saved[1].scores)


def test_next_years_file_is_ordinary_but_for_what_is_wrong_in_it(saved):
    frame = orders(seed=1, start=dt.date(2025, 6, 1))
    frame[0, "city"], frame[1, "items"], frame[2, "product"] = "Rome", None, "p9"
    frame[3, "amount"] = frame[3, "amount"] * 10
    result = score(saved[0], frame)
    assert result.flags[:4].tolist() == [True, True, False, True]
    assert result.flags[4:].mean() < 0.02
    assert result.frame["reason"][0].startswith("city Rome was not seen in training")
    assert result.threshold == saved[1].threshold
    assert "1 row against the whole table" in result.notes[0]


@pytest.mark.parametrize("name", ["amount", "city", "paid", "product"])
def test_a_missing_column_is_named_and_an_empty_one_is_a_gap(saved, name):
    with pytest.raises(InputError, match=f'lacks a column that the model needs: "{name}"'):
        score(saved[0], orders().drop(name))
    result = score(saved[0], orders().with_columns(pl.lit(None).alias(name)))
    assert result.notes
    assert result.flags.mean() < 0.05


def test_a_result_speaks_in_the_later_files_names(saved):
    result = score(saved[0], orders().rename(str.upper))
    assert set(result.parts(np.arange(3))) | {"PRODUCT"} == {
        c.name for c in result.columns if c.used
    }


def test_a_repeated_name_of_which_one_column_is_used(tmp_path):
    (tmp_path / "in.csv").write_text("a,a\n" + "".join(f"{n % 7}.5,1\n" for n in range(30)))
    fitted = detect(tmp_path / "in.csv", save=tmp_path / "m")
    assert_allclose(score(tmp_path / "m", tmp_path / "in.csv").scores, fitted.scores, atol=1e-9)


def test_steps_called_timestamp_stay_numbers_when_they_reach_the_size_of_dates(tmp_path):
    frame = pl.DataFrame({"timestamp": np.arange(600) * 100, "x": np.sin(np.arange(600))})
    assert detect(frame[:400], time="timestamp", save=tmp_path / "m").series.times[1] == 100
    assert score(tmp_path / "m", frame[400:]).series.times[0] == 40_000


def test_a_counter_of_eight_digits_is_no_date():
    frame = pl.DataFrame({"timestamp": np.arange(1000) + 20_000_000, "x": np.sin(np.arange(1000))})
    assert detect(frame, time="timestamp").judged.all()


@pytest.mark.parametrize("options", [{}, {"by": "shop"}])
def test_a_share_holds_on_fresh_rows(tmp_path, options):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 5))
    values[:, 1] += 2 * values[:, 0]
    shop, kind = rng.choice(list("abcd"), (2, 3000), p=[0.6, 0.25, 0.1, 0.05])
    frame = pl.DataFrame(values).with_columns(shop=shop, kind=kind)
    detect(frame[:1000], train_rows=1000, contamination=0.02, save=tmp_path / "m", **options)
    assert 0.01 < score(tmp_path / "m", frame[1000:]).flags.mean() < 0.04


def test_one_slip_does_not_overrule_the_saved_spelling(tmp_path):
    def write(name, slip):
        lines = [f"{n % 9 + 1};1.{500 + n % 97};03/{n % 12 + 1:02d}/2024" for n in range(200)]
        (tmp_path / name).write_text("\n".join(["qty;rate;day", slip, *lines]))
        return tmp_path / name

    fitted = detect(write("a.csv", "2;1.55;03/13/2024"), decimal="point", save=tmp_path / "m")
    result = score(tmp_path / "m", write("b.csv", "1,5;1.550;13/03/2024"))
    assert_allclose(result.scores[1:], fitted.scores[1:], atol=1e-9)
    assert [column.strays for column in result.columns] == [1, 0, 1]


def test_the_id_is_not_needed(saved):
    assert score(saved[0], orders()).id_column == "order_id"
    assert score(saved[0], orders().drop("order_id")).id_column is None


def test_another_unit_is_not_taken_at_face_value(tmp_path):
    detect(
        pl.DataFrame({"mass": [f"{n % 9 + 1} kg" for n in range(50)], "x": np.sin(range(50))}),
        save=tmp_path / "m",
    )
    result = score(tmp_path / "m", pl.DataFrame({"mass": ["5 g"], "x": [0.5]}))
    assert result.frame["reason"][0].startswith('mass "5 g" is not a usable number')


def test_a_series_model_scores_again(tmp_path):
    rng = np.random.default_rng(0)
    hours = [dt.datetime(2024, 1, 1) + dt.timedelta(hours=n) for n in range(400)]
    load = np.r_[rng.normal(10, 1, 400), rng.normal(500, 20, 400)]
    load[250] = 40
    frame = pl.DataFrame({"at": hours * 2, "site": ["a"] * 400 + ["b"] * 400, "load": load})
    fitted = detect(frame.reverse(), time="at", by="site", save=tmp_path / "m")
    event = fitted.events[0]
    assert (event.group, event.peak_time, event.channels) == ("a", str(hours[250]), ("load",))
    assert fitted.series.channels["load"][event.peak] == 40
    assert_allclose(score(tmp_path / "m", frame).scores[::-1], fitted.scores, atol=1e-6)


@pytest.mark.parametrize("name", ["mahalanobis", "ecod"])
def test_the_file_does_not_hold_a_score_per_training_row(tmp_path, name):
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(size=100_000).round(1)})
    fitted = detect(frame, detector=name, save=tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 10_000
    assert_allclose(score(tmp_path / "m", frame).scores, fitted.scores)


def test_saving_repeats_to_the_byte(saved, tmp_path):
    detect(orders(), by="product").save(tmp_path / "again.ad")
    assert (tmp_path / "again.ad").read_bytes() == saved[0].read_bytes()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_a_stored_file_of_each_older_version_gives_its_stored_verdicts(version):
    """Never write a released version's files again: when the format changes, add new ones."""
    expected = pl.read_csv(STORED / f"version-{version}.csv")
    result = score(STORED / f"version-{version}.ad", expected.drop("anomaly_score", "is_anomaly"))
    assert_allclose(result.scores, expected["anomaly_score"], atol=1e-4)
    assert_array_equal(result.flags, expected["is_anomaly"])


def test_damage_anywhere_is_an_error_or_harmless(saved, tmp_path):
    whole, path, frame = saved[0].read_bytes(), tmp_path / "m", orders().head(5)
    errors = []
    for place in np.linspace(4, len(whole) - 1, 25).astype(int):
        for content in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 255]) + whole[place + 1 :],
        ):
            path.write_bytes(content)
            try:
                assert_allclose(score(path, frame).scores, saved[1].scores[:5], atol=1e-9)
            except InputError as error:
                errors.append(str(error))
    assert sum("is damaged" in error for error in errors) >= 40


def test_foreign_and_newer_files_are_told_apart(saved, tmp_path):
    other = tmp_path / "other"
    for content in (b"", b"\x80\x04N.", b"a,b\n1,2\n"):
        other.write_bytes(content)
        with pytest.raises(InputError, match="is not a model file"):
            score(other, orders())

    def detector(index):
        check = index["content"]["model"]["fit"]["table model"]["detector"]["detector check"]
        return check["detector"]["detector"]["dict"]

    for change, message in (
        (lambda index, _: index.update(format="keras"), "is not a model file"),
        (lambda index, _: index.update(version=FORMAT_VERSION + 1), "upgrade ad-table"),
        (lambda index, _: detector(index).append(["version", 99]), "newer detector"),
        (lambda index, _: detector(index).append(["detector", "mine"]), "not installed.*'mine'"),
        (lambda index, _: index.update(content={"unknown": {}}), "is damaged"),
    ):
        with pytest.raises(InputError, match=message):
            score(rewritten(saved[0], other, change), orders())
    with pytest.raises(InputError, match="cannot read the model"):
        score(tmp_path / "absent", orders())


def test_a_pickled_array_is_refused(saved, tmp_path):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], dtype=object))
    path = rewritten(
        saved[0], tmp_path / "m", lambda _, blobs: blobs.update({"0.npy": buffer.getvalue()})
    )
    with pytest.raises(InputError, match="allow_pickle"):
        score(path, orders())


@pytest.mark.parametrize("count", [0, 1, 7, 8, 50])
def test_lists_of_records_and_arrays_come_back_as_they_were(count):
    random = np.random.default_rng(count)
    lines = [[Relation(n, *random.random(3).tolist())] * (n % 3) for n in range(count)]
    numbers = [NumberFeature(f"x{n}", NumberFormat(suffix="%" * n), 0, n, 1) for n in range(count)]
    arrays = [random.random((count, 40)).astype(kind) for kind in (bool, "u2", "f4", ">f8")]
    packer = Packer()
    packed = json.dumps(packer.pack([lines, numbers, [*numbers, None], *arrays, arrays[2].T]))
    back = unpack(json.loads(packed), packer.blobs.__getitem__, ())
    assert back[:3] == [lines, numbers, [*numbers, None]]
    for array, copy in zip([*arrays, arrays[2].T], back[3:], strict=True):
        np.testing.assert_array_equal(copy, array, strict=True)
        assert copy.flags.writeable


def test_an_array_that_two_checks_hold_is_stored_once():
    packer, array = Packer(), np.arange(1000.0)
    first, second = unpack(packer.pack([array, array]), packer.blobs.__getitem__, ())
    assert len(packer.blobs) == 1
    assert_array_equal([first, second], [array, array])


def test_a_small_array_cannot_hold_objects():
    with pytest.raises(ValueError, match="OBJECT"):
        unpack({"small array": ["O", [1], "AAAAAAAAAAA="]}, {}.__getitem__, ())


def test_foreign_types_load_only_if_allowed(saved, tmp_path):
    packer, value = Packer(), json.JSONEncoder(indent=3)
    packed = packer.pack({"mine": (value, 1.5)})
    (blob,) = packer.blobs.values()
    assert untrusted_types(blob) == ["json.encoder.JSONEncoder"]
    assert unpack(packed, packer.blobs.get, untrusted_types(blob))["mine"][0].indent == 3

    def embed(index, blobs):
        blobs.update(packer.blobs)
        index["content"]["model"]["settings"] = packed

    path = rewritten(saved[0], tmp_path / "m", embed)
    with pytest.raises(InputError, match=r"add --allow json\.encoder\.JSONEncoder$"):
        score(path, orders(), allow="json")
    assert score(path, orders(), allow="json.encoder.JSONEncoder").settings["mine"][1] == 1.5


def test_a_users_classifier_is_saved(tmp_path):
    frame = orders().with_columns(bad=pl.col("items").rank("ordinal") > 290)
    fitted = detect(
        frame, known="bad", detector="pu-spy", set={"classifier": GaussianNB()}, save=tmp_path / "m"
    )
    assert_allclose(score(tmp_path / "m", frame).scores, fitted.scores)


def test_no_output_lands_on_the_model_or_on_another(saved, tmp_path):
    model = tmp_path / "model.csv"
    model.write_bytes(saved[0].read_bytes())
    with pytest.raises(InputError, match="is not replaced"):
        score(model, orders(), output=model)
    with pytest.raises(InputError, match="two purposes"):
        detect(orders(), output=tmp_path / "new.csv", save=tmp_path / "new.csv")
    assert model.read_bytes() == saved[0].read_bytes()


def many_values(rng, rows):
    values = pl.Series([f"v{value}" for value in rng.zipf(2, rows)])
    return pl.DataFrame(rng.normal(size=(rows, 3))).with_columns(value=values)


def many_gaps(rng, rows):
    values = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 6))
    return pl.DataFrame(np.where(rng.random(values.shape) < 0.2, np.nan, values))


def many_columns(rng, rows):
    return pl.DataFrame(rng.normal(size=(rows, 60)))


@pytest.mark.parametrize(
    ("make", "rows", "detector"),
    [(many_values, 2000, "auto"), (many_gaps, 2000, "lof"), (many_columns, 200, "mahalanobis")],
)
def test_a_share_holds_on_a_later_file(tmp_path, make, rows, detector):
    shares = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        fitted = detect(make(rng, rows), detector=detector, contamination=0.02, save=tmp_path / "m")
        assert fitted.counts.flagged == rows // 50
        shares.append(score(tmp_path / "m", make(rng, 3000)).flags.mean())
    assert 0.007 <= np.mean(shares) <= 0.028
