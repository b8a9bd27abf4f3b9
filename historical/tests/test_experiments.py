"""Each experiment at a small size: its finding, and its command."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ad_pca
from historical import report, tables
from historical.experiments import adoa_kadoa, comparison, mahalanobis_equivalence
from historical.experiments import eigenvalue_decrease as decrease
from historical.kadoa import KADOA

EXPERIMENTS = [decrease, comparison, mahalanobis_equivalence, adoa_kadoa]
PAGE = report.FOLDER / "experiments.md"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Runs an experiment's command, checks what it leaves, and returns what it measured."""

    def run(experiment, *arguments):
        measured, measure, page = [], experiment.measure, PAGE.read_bytes()
        monkeypatch.setattr(
            experiment, "measure", lambda **sizes: measured.append(measure(**sizes)) or measured[0]
        )
        experiment.main([*arguments, "--out", str(tmp_path)])
        printed = capsys.readouterr().out
        assert "re-creation" in printed
        assert experiment.describe(measured[0]) in printed
        assert (tmp_path / f"{experiment.NAME}.png").read_bytes().startswith(b"\x89PNG")
        assert PAGE.read_bytes() == page
        return measured[0]

    return run


def test_the_first_eigenvalue_falls_most_only_with_outliers(run):
    results = run(decrease, "--tables", "2", "--shrink", "4")
    assert {kind for kind, _ in results} == set(decrease.OUTLIER_SHARES)
    for (kind, _), falls in results.items():
        if decrease.OUTLIER_SHARES[kind]:
            assert all(decrease.top_three(fall)[0] == 0 and fall[0] > 0.4 for fall in falls)
        else:
            assert np.max(falls) < 0.05


def test_the_script_misnumbers_eigenvalues_after_one_that_rose():
    falls = np.array([0.5, -0.1, 0.1, 0.3])
    assert decrease.top_three(falls) == [0, 3, 2]
    assert decrease.top_three_as_published(falls) == [0, 2, 1]


def test_falls_agree_with_the_maintained_diagnostic():
    X, flags = tables.eigenvalue_table(0, shrink=5), np.arange(1000) >= 990
    falls = decrease.relative_falls(X, flags)[decrease.ONCE]
    assert decrease.top_three(falls) == ad_pca.eigenvalue_decrease(X, flags).largest(3).tolist()


def test_robust_pcc_and_the_rbf_kernel_beat_pca(run):
    results = run(comparison, "--tables", "3", "--shrink", "8")
    f1 = {key: figures[:, 0].mean() for key, figures in results.items()}
    for form in comparison.FORMS:
        assert min(f1["RobustPCC", form], f1["kernel PCA, rbf", form]) > f1["PCA", form] + 0.3
    for same in ("PCA", "Mahalanobis"):
        assert f1[same, "plain"] == f1[same, "maintained"]
    ball = "SVM, linear (new work)"
    assert f1[ball, "maintained"] > f1[ball, "plain"] + 0.3


def test_the_mahalanobis_forms_agree(run):
    pairs = run(mahalanobis_equivalence, "--tables", "2", "--shrink", "5")
    assert len(pairs) == 2
    for pair in pairs:
        assert mahalanobis_equivalence.same_order(*pair)
        assert mahalanobis_equivalence.largest_gap(*pair) < 1e-8


def test_adoa_beats_kadoa(run):
    results = run(adoa_kadoa, "--tables", "1", "--shrink", "4")
    assert results["ADOA"]["auroc"][0] > results["KADOA"]["auroc"][0] > 0.55


def test_the_closed_form_is_the_linear_kernel():
    X = np.random.default_rng(0).exponential(size=(80, 5))
    assert_allclose(
        adoa_kadoa.LinearKADOA(X[:10], X[10:], None).isolation_scores(),
        KADOA(X[:10], X[10:], None, kernel="linear").isolation_scores(),
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--tables", "2"], "needs --out"), (["--tables", "0"], "not a whole number above 0")],
)
def test_a_small_or_empty_run_cannot_overwrite_the_page(arguments, message, capsys):
    with pytest.raises(SystemExit):
        decrease.main(arguments)
    assert message in capsys.readouterr().err


def test_the_page_has_a_slot_for_each_experiment():
    assert report.slots(PAGE) == [experiment.NAME for experiment in EXPERIMENTS]
