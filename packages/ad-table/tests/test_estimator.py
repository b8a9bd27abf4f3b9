"""TableDetector gives the pipeline's scores, whatever holds the rows and however many there are."""

import pickle
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import eye
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import ad_table
from ad_core.compat import estimator_checks
from ad_table import InputError, TableDetector
from ad_table._checks.base import CellCheck

CITIES = {"Hamburg": "Germany", "Marseille": "France", "Bordeaux": "France", "Seville": "Spain"}
WORDS = ["printer", "paper", "chair", "cable", "monitor", "coffee", "window", "carpet", "label"]


def orders(count, seed):
    random = np.random.default_rng(seed)
    records = []
    for number in range(count):
        city, net = str(random.choice(list(CITIES))), round(random.lognormal(4, 0.4), 2)
        ordered = datetime(2024, 1, 1) + timedelta(hours=int(random.integers(0, 8000)))
        ship, buyer = int(random.integers(1, 9)) * 2.5, "".join(random.choice(list("abcdefg"), 9))
        records.append(
            {
                "order": f"OR-{seed}{number:05}",
                "city": city,
                "country": CITIES[city],
                "carrier": city[:3] if random.random() < 0.8 else str(random.choice(["x1", "x2"])),
                "buyer": buyer,
                "mail": f"{buyer}@example.org",
                "goods": " ".join(random.choice(WORDS, 3)),
                "currency": "EUR",
                "is_gift": bool(random.random() < 0.3),
                "ordered": ordered,
                "shipped": (ordered + timedelta(days=int(random.integers(1, 9)))).date(),
                "weight": None if random.random() < 0.1 else round(random.normal(30, 4), 1),
                "net": net,
                "shipping": ship,
                "total": round(net + ship, 2),
            }
        )
    return records


@pytest.fixture(scope="module")
def training():
    return orders(1500, 1)


@pytest.fixture(scope="module")
def fitted(training):
    return TableDetector().fit(pl.DataFrame(training))


SPOILT = {
    "order": ["OR-l00001", "xxx", None, " OR-200001 "],
    "city": ["Hamburq", "hamburg", "Oslo", "Seville", None, "unknown"],
    "country": ["Spain", None, "Frnace"],
    "carrier": ["x1", "zz", None],
    "mail": ["nobody@example.org", "a b"],
    "goods": ["pritner paper chair", "süße Äpfel", ""],
    "currency": ["eur", "USD"],
    "is_gift": ["TRUE", None, 1],
    "ordered": ["2024-03-01T10:00:00+02:00", "3 Mar 2024 10:00", datetime(1900, 1, 1), "soon"],
    "shipped": [date(2023, 1, 1), "2204-01-01", None],
    "weight": [-999, 0, 5000, "31.5", "1,5", "heavy", float("inf")],
    "net": [None, -5.0, Decimal("50.25")],
    "total": [1e6, np.float32(61.5)],
}


def test_a_row_scores_the_same_alone_and_in_a_batch(fitted):
    changes = [{name: cell} for name, cells in SPOILT.items() for cell in cells]
    rows = orders(len(changes) + 40, 2)
    rows = [row | change for row, change in zip(rows, changes + [{}] * 40, strict=True)]
    together = fitted.anomaly_score(rows)
    assert_allclose([fitted.anomaly_score([row])[0] for row in rows], together, atol=1e-9)
    assert_allclose(fitted.anomaly_score(rows[-5:]), together[-5:], atol=1e-9)
    kinds = set(fitted.audit(rows).findings["kind"])
    assert kinds >= {"format", "spelling", "dependency", "rule", "missing", "placeholder", "rare"}


def test_each_check_takes_its_shortcut_for_an_ordinary_row(fitted, monkeypatch):
    assert len(fitted._model.fit.checks) >= 12
    monkeypatch.setattr(CellCheck, "score", None)
    assert not fitted.is_anomaly(orders(1, 3)).any()


@pytest.mark.parametrize("count", [1, 60])
def test_frames_and_dicts_agree(fitted, count):
    rows = orders(count, 4)
    expected, frame = fitted.anomaly_score(rows), pd.DataFrame(rows)
    as_text = [{k.upper(): "" if v is None else str(v) for k, v in row.items()} for row in rows]
    sparse = [{k: v for k, v in row.items() if v is not None} for row in rows]
    forms = [pl.DataFrame(rows), frame, frame.iloc[:, ::-1], frame.to_dict("records")]
    for form in (*forms, frame.rename(columns=str.title), frame.to_numpy(), as_text, sparse):
        assert_allclose(fitted.anomaly_score(form), expected, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"by": "city"}, {"by": ["city", "is_gift"]}])
def test_it_gives_the_scores_of_detect(training, options):
    rows = training[:600]
    expected = ad_table.detect(pl.DataFrame(rows), rules="net > 25", **options)
    detector = TableDetector(rules="net > 25", **options)
    assert (detector.fit_predict(rows) == -1).tolist() == expected.flags.tolist()
    assert_allclose(detector.train_scores_, expected.scores)
    assert_allclose(detector.anomaly_score(rows), expected.scores, atol=1e-6)
    assert_allclose(detector.anomaly_score(rows[:8]), expected.scores[:8], atol=1e-6)


def test_reasons_and_parts_name_the_wrong_column(fitted):
    good, bad = orders(2, 5)
    rows = [good, bad | {"country": "Frnace"}]
    none, reason = fitted.reasons(rows)
    assert none is None
    assert reason.startswith('country "Frnace" looks like "France"')
    assert fitted.feature_names_in_[fitted.explain(rows)[1].argmax()] == "country"


def test_time_passes_but_a_mistyped_year_is_found(fitted):
    def moved(years):
        by = timedelta(weeks=52 * years)
        return [r | {name: r[name] + by for name in ("ordered", "shipped")} for r in orders(30, 6)]

    assert_allclose(fitted.anomaly_score(moved(3)), fitted.anomaly_score(moved(0)), atol=0.05)
    assert fitted.is_anomaly(moved(180)).all()


def test_only_an_audit_sees_repeats(fitted):
    rows = orders(500, 7)
    rows.append(rows[0])
    assert not fitted.is_anomaly(rows)[-1]
    assert fitted.audit(rows).flags[-1]


def test_pipeline_and_grid_search(training):
    frame, y = pd.DataFrame(training[:450]), np.arange(450) % 30 == 0
    frame.loc[y, "weight"] = 70.0
    columns = FunctionTransformer(lambda frame: frame[["city", "weight", "net"]])
    grid = {"tabledetector__detector": ["mahalanobis", "auto-labelled"]}

    def auroc(pipeline, X, y):
        return roc_auc_score(y, -pipeline.score_samples(X))

    pipeline = make_pipeline(columns, TableDetector())
    search = GridSearchCV(pipeline, grid, scoring=auroc, cv=StratifiedKFold(2), error_score="raise")
    assert search.fit(frame, y).cv_results_["mean_test_score"].min() > 0.95
    assert (search.predict(frame)[y] == -1).mean() > 0.8


def test_pickle_and_model_files(fitted, training, tmp_path):
    rows = orders(20, 8)
    fitted.save(tmp_path / "model.ad")
    pickled = pickle.dumps(fitted)
    assert training[700]["order"].encode() not in pickled
    for again in (pickle.loads(pickled), TableDetector.load(tmp_path / "model.ad")):
        assert again.threshold_ == fitted.threshold_
        assert_allclose(again.anomaly_score(rows), fitted.anomaly_score(rows))
    assert_allclose(ad_table.score(tmp_path / "model.ad", rows).scores, fitted.anomaly_score(rows))
    with pytest.raises(NotFittedError):
        pickle.loads(pickle.dumps(clone(fitted))).predict(rows)


def test_a_loaded_model_keeps_what_was_accepted(training, tmp_path):
    row = [orders(1, 9)[0] | {"currency": "USD"}]
    for accept, flagged in (([], True), (["rare:currency"], False)):
        ad_table.detect(training[:400], accept=accept, save=tmp_path / "model.ad")
        assert TableDetector.load(tmp_path / "model.ad").is_anomaly(row)[0] == flagged


def test_mlflow_round_trip(fitted, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    import mlflow.pyfunc
    import mlflow.sklearn

    frame = pd.DataFrame(orders(20, 8)).assign(net=[5000.0] + [50.0] * 19)
    trusted = ["ad_table.estimator.TableDetector"]
    mlflow.sklearn.save_model(fitted, "model", skops_trusted_types=trusted, pip_requirements=[])
    assert_allclose(
        mlflow.sklearn.load_model("model").anomaly_score(frame), fitted.anomaly_score(frame)
    )
    assert_allclose(mlflow.pyfunc.load_model("model").predict(frame), fitted.predict(frame))


@pytest.mark.parametrize("count", [1, 20])
def test_bad_input_is_named(fitted, count):
    rows = orders(count, 2)
    for given, cause in (
        (pl.DataFrame(rows).drop("net"), "lacks a column.*net"),
        ([{"other": 1}] * count, "none of the model's columns"),
        ([*rows, 5], "is a int, and not a dict"),
        (rows[0], "one dict"),
        (np.ones((count, 3)), "has 3 features"),
        ([], "shape"),
    ):
        with pytest.raises(InputError, match=cause):
            fitted.anomaly_score(given)


def test_a_failed_fit_leaves_none(training):
    detector = TableDetector().fit(training[:50])
    for name, cause in (("auto-labelled", "needs y"), ("auto-series", "for a series")):
        with pytest.raises(InputError, match=cause):
            detector.set_params(detector=name).fit(training[:50])
    with pytest.raises(NotFittedError):
        detector.anomaly_score(training[:1])


def test_a_notebook_shows_problems_and_keeps_cells_as_text(training):
    rows = [*training[:300], training[300] | {"net": "<img src=x>"}]
    html = ad_table.detect(rows)._repr_html_()
    assert "<img" not in html
    assert html.index("Problems") < html.index("&lt;img src=x&gt;") < html.index("Top rows")


def test_a_loaded_model_knows_its_columns_and_their_places(tmp_path):
    random = np.random.default_rng(0)
    X = np.empty((300, 4), object)
    X[:, 0], X[:, 1] = random.choice(["north", "south"], 300), 1
    X[:, 2:] = random.normal(size=(300, 2))
    for array in X, X[:, [0, 2, 3]]:
        detector = TableDetector(by="column 1", use="column 1=category").fit(array)
        detector.save(tmp_path / "model.ad")
        loaded = TableDetector.load(tmp_path / "model.ad")
        assert_allclose(loaded.anomaly_score(array), detector.anomaly_score(array))
        used = {use.name for use in detector.columns_ if use.used}
        assert sorted(use.name for use in loaded.columns_) == sorted(used)
        assert loaded.n_features_in_ == loaded.explain(array).shape[1] == 3


@pytest.mark.parametrize("nest", [lambda city: [city], lambda city: {"city": city}])
def test_nested_cells_of_a_pandas_frame_score_alike_everywhere(training, nest):
    frame = pd.DataFrame([{"net": row["net"], "to": nest(row["city"])} for row in training[:200]])
    detector = TableDetector().fit(frame)
    for rows in frame[:3], frame[:3].to_dict("records"), frame[:50].to_dict("records"):
        assert_allclose(detector.anomaly_score(rows), detector.anomaly_score(frame)[: len(rows)])


def test_input_that_is_no_table_is_named(fitted):
    for X, words in (eye(3).todok(), "sparse"), ("orders.csv", "not str"):
        with pytest.raises(TypeError, match=words):
            fitted.predict(X)


def test_an_accent_is_the_same_in_both_its_encodings():
    rows = [{"city": ["Orléans", "Köln"][n % 2], "size": n % 7} for n in range(300)]
    split = {"city": "Orle\u0301ans", "size": 3}
    assert not ad_table.detect([*rows, split]).flags.any()
    assert not TableDetector().fit(rows).is_anomaly([split]).any()


def test_scikit_learns_own_checks():
    """Those for outliers expect flags in clean blobs, so they need a share."""
    checks = list(estimator_checks(TableDetector(contamination=0.1)))
    for name, check in checks:
        if name != "check_array_api_input":  # it runs only in a process started for it
            check()
    assert {"check_outliers_train", "check_dtype_object"} <= {name for name, _ in checks}
