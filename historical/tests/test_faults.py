"""Each measure of a fault on small synthetic data, and the command that writes them up."""

import re

import numpy as np
import pytest
import torch

from historical import deepant, pca, report
from historical.faults import __main__ as command
from historical.faults import neural
from historical.faults.data import Data
from historical.faults.mending import change, mended

UP, DOWN = 1, -1
# For each measure: a phrase that it must give, or which way mending moves the figure after a word.
FINDINGS = {
    "row-loops": "on 2,000 x 30",  # the three costs check for themselves that no score changes
    "pca-refits": "on 2,000 x 30",
    "kernel-refits": "on 100 x 10",
    "ties": "flags 10",
    "pca-own-rows": ("AUROC", UP),
    "pca-one-column": "no score is above (0e|.e-1[3-9])",
    "kernel-memory": "[1-9] MB for 200 rows",
    "kernel-own-rows": ("AUROC", UP),
    "kernel-gamma": "Spearman of 0.9",
    "mahalanobis-singular": "of 2 singular tables, 2 raise",
    "pca-space-singular": "of 2 singular tables, 0 raise",
    "mahalanobis-own-rows": ("AUROC", UP),
    "pcc-empty-minor": ("Gaussian rows", DOWN),
    "pcc-not-centred": "flags differ on . of 2",
    "pcc-zero-eigenvalue": "trimming raises first on 2",
    "kadoa-centres": "AUROC 0.[5-9].* on 2 tables",
    "adoa-beta-ignored": r"give (\d+) and \1 reliable normals → (\d+) and (?!\2$)",
    "adoa-beta-search": "ValueError with .*; no error",
    "adoa-few-known": "raises with 1, 2, 3, 4, 5, 6, 7$",
    "adoa-equal-known": "raises on 1 of 4",
    "kadoa-cost": "on 100 x 12",
    "spy-few-known": "raises with 1, 2, 3, 4, 5, 6$",
    "spy-odd": ("reliable is", UP),
    "svm-cost": "for 800 rows",
    "logistic-name": "NameError",
    "deepant-reshape": "on 2 series",  # five epochs learn no forecast: see the tests of its mends
    "deepant-statistics": ("score by", UP),
    "deepant-constant": "on 2 series",
    "deepant-constant-size": r"e\+15 → .e\+05",
    "deepant-horizon": "at a horizon of 10",
    "rw1-relu": ("AP", UP),
    "rw1-penalty": ("at a spike is", UP),
    "cegar-confidence": "get 1 distinct",
    "cegar-tau-target": "0.83, 0.81, 0.17 → 0.20, 0.40, 0.70",
    "cegar-empty-bins": "17 → 0",
    "cegar-lambda": r"ends at 0.37 \(\d+\) or 1.50 \(\d+\)$",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Four tables, of which two are singular and one has equal known anomalies, and two series."""
    root, random = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    for name in ("adbench", "series"):
        (root / name).mkdir()
    y = np.arange(400) % 4 == 0
    for number in range(4):
        X = random.standard_normal((400, 5)) + 1.2 * y[:, None]
        if number == 1:
            X[:40:4] = X[0]
        if number >= 2:
            X[:, 0] = 1
        np.savez(root / "adbench" / f"{number}.npz", X=X, y=y, sample=np.arange(400))
    for number in range(2):
        y = np.arange(400) >= 380
        X = random.standard_normal((400, 2)) + 3 * y[:, None]
        np.savez(root / "series" / f"{number}_MSL_.npz", X=X, y=y, n_train=300)
    return root


@pytest.fixture(scope="module")
def data(folder):
    whole = Data.read(folder)
    return Data(whole.samples, whole.series, shrink=10)


@pytest.mark.parametrize("key", command.MEASURES)
def test_finding(key, data):
    text, finding = command.MEASURES[key](data), FINDINGS[key]
    assert "nan" not in text
    if isinstance(finding, str):
        assert re.search(finding, text), text
    else:
        figures = re.search(rf"{finding[0]} ([\d.]+)%? → ([\d.,]+\d)", text).groups()
        before, after = (float(figure.replace(",", "")) for figure in figures)
        assert np.sign(after - before) == finding[1], text


def test_only_the_transposed_window_keeps_the_channels_apart():
    X = np.random.default_rng(0).standard_normal((60, 2))
    other = np.c_[X[:, 0], X[::-1, 1]]
    for form, apart in ((deepant, False), (mended(deepant, neural.TRANSPOSE), True)):
        network, inputs = form.Network(2), []
        network.register_forward_pre_hook(lambda _, given, seen=inputs: seen.append(given[0]))
        form.score(network, X)
        form.score(network, other)
        assert torch.equal(inputs[0][:, 0], inputs[1][:, 0]) == apart


def test_only_the_mended_network_forecasts_each_step():
    for form, repeats in ((deepant, True), (mended(deepant, *neural.OUTPUT_PER_STEP), False)):
        forecast = form.Network(2, horizon=3)(torch.ones(1, 2, 50))
        assert torch.equal(forecast[:, 0], forecast[:, 2]) == repeats


def test_the_page_has_a_filled_slot_for_each_measure():
    page = report.FOLDER / "faults.md"
    assert sorted(report.slots(page)) == sorted(command.MEASURES)
    assert "--><!-- end -->" not in page.read_text("utf-8")


def test_the_command_rewrites_only_the_slot_asked_for(folder, tmp_path, monkeypatch):
    page, others = tmp_path / "faults.md", "<!-- measured: spy-odd -->kept<!-- end --> →"
    page.write_text(f"| <!-- measured: ties -->old<!-- end --> | {others}", "utf-8")
    monkeypatch.setattr(command, "FOLDER", tmp_path)
    command.main([str(folder), "ties"])
    assert re.fullmatch(
        rf"\| <!-- measured: ties -->of 15 .* 10<!-- end --> \| {others}", page.read_text("utf-8")
    )
    with pytest.raises(ValueError, match="no slot for logistic-name"):
        command.main([str(folder), "logistic-name"])


@pytest.mark.parametrize(("more", "message"), [([], "must hold"), (["x"], "no fault is called")])
def test_the_command_names_a_mistake(more, message, tmp_path, capsys):
    with pytest.raises(SystemExit):
        command.main([str(tmp_path), *more])
    assert message in capsys.readouterr().err


def test_mending_changes_the_copy_alone():
    X = np.random.default_rng(0).standard_normal((20, 3))
    before = pca.pca_scores(X)
    doubled = mended(pca, ("weight * row_norms(Z - pca", "2 * weight * row_norms(Z - pca"))
    np.testing.assert_allclose(doubled.pca_scores(X), 2 * before)
    np.testing.assert_array_equal(pca.pca_scores(X), before)


@pytest.mark.parametrize("old", ["no such text", "return scores"])
def test_an_edit_must_match_once(old):
    with pytest.raises(ValueError, match="not once"):
        mended(pca, (old, ""))


def test_change_gives_the_paired_standard_error():
    assert change([(0.1, 0.2), (0.5, 0.8)]) == "0.300 → 0.500 (± 0.100)"
