"""A real Dask scheduler and two workers, each its own process on the loopback interface."""

import os
import shutil
from pathlib import Path

import dask.dataframe as dd
import distributed
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import ad_core
import ad_table
from ad_cli.main import main
from ad_table._io import cluster as cluster_module
from ad_table._series import fitted

ROWS, PARTS = 48_000, 24


@pytest.fixture(scope="module")
def running(new_cluster):
    cluster = new_cluster()
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(running):
    running.have_two_workers()
    return running


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(0)
    shop, items = rng.integers(0, 400, ROWS), rng.lognormal(3, 0.4, ROWS)
    amount = items * (5 + shop) * rng.lognormal(0, 0.03, ROWS)
    amount[[10, ROWS - 10]] *= 20
    return pl.DataFrame({"id": range(ROWS), "shop": shop, "items": items, "amount": amount})


@pytest.fixture
def parts(orders, tmp_path, monkeypatch):
    """Named from the working folder, which is not the workers'."""
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for number, part in enumerate(orders.iter_slices(ROWS // PARTS)):
        part.write_parquet(f"in/{number}.parquet")
    return Path("in")


@pytest.fixture(scope="module")
def model(orders, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.ad"
    ad_table.detect(orders[:20_000], by="shop", save=path)
    return path


@pytest.mark.parametrize("out", ["out/", "out.parquet", "out.csv"])
def test_the_command_writes_what_it_would_in_memory(cluster, parts, orders, model, out):
    before = cluster.tasks_run()
    arguments = ["--scheduler", cluster.address, "--batch-rows", "5000"]
    assert main(["score", str(model), str(parts), "-o", out, *arguments]) == 0
    written = pl.read_csv(out) if out.endswith("csv") else pl.read_parquet(out)
    assert_frame_equal(written, ad_table.score(model, orders).frame, rel_tol=1e-9)
    assert (cluster.tasks_run() > before).all()
    assert sorted(os.listdir()) == ["in", out.rstrip("/")]


def test_a_fit_on_the_cluster_is_the_fit_on_one_machine(cluster, parts, capsys):
    options = [
        "detect",
        str(parts),
        "--by",
        "shop",
        "--sample-rows",
        "3000",
        "--batch-rows",
        "5000",
    ]
    assert main([*options, "-o", "here.parquet"]) == 0
    here = capsys.readouterr().out
    remote = ["--scheduler", cluster.address, "--report", "page.html"]
    assert main([*options, "-o", "there.parquet", *remote]) == 0
    assert capsys.readouterr().out == here
    assert "a sample of 3,000 rows" in here
    assert "a sample of 3,000 rows" in Path("page.html").read_text("utf-8")
    there = pl.read_parquet("there.parquet")
    assert_frame_equal(there, pl.read_parquet("here.parquet"), rel_tol=1e-9)
    assert set(there.filter(pl.col("anomaly_rank") <= 2)["id"]) == {10, ROWS - 10}


@pytest.mark.parametrize(("stage", "out"), [("scoring", "out.parquet"), ("writing", "out/")])
def test_every_row_is_written_once_though_a_worker_is_killed(
    cluster, parts, orders, model, stage, out
):
    victim = cluster.workers[0]

    def kill_in_mid_run(now, done, total):
        if now == stage and done == total // 3:
            victim.kill()
            victim.wait()

    with ad_core.progress_to(kill_in_mid_run):
        ad_table.score(model, parts, output=out, scheduler=cluster.address, batch_rows=1000)
    assert victim.poll() is not None
    assert len(cluster.client.nthreads()) == 1
    assert_frame_equal(pl.read_parquet(out), ad_table.score(model, orders).frame, rel_tol=1e-9)
    assert not list(Path().rglob(".*"))


def test_the_model_is_sent_once(cluster, parts, model, monkeypatch):
    sent, pack = [], cluster_module.cloudpickle.dumps
    monkeypatch.setattr(
        cluster_module,
        "cloudpickle",
        type("Spy", (), {"dumps": lambda v: sent.append(pack(v)) or sent[-1]}),
    )
    ad_table.score(model, parts, output="out/", scheduler=cluster.client, batch_rows=2000)
    assert len(sent) > 2 * PARTS
    assert sum(b"TableModel" in task for task in sent) == 1


def test_a_dask_frame_is_scored_where_it_is(cluster, parts, orders, model):
    before = cluster.tasks_run()
    with distributed.Client(cluster.address):
        frame = dd.read_parquet(parts.absolute()).shuffle("shop", npartitions=5)
        scored = ad_table.load(model).score(frame).frame.compute().sort_values("id")
    assert_allclose(scored["anomaly_score"], ad_table.score(model, orders).scores, rtol=1e-9)
    assert (cluster.tasks_run() > before).all()


def test_series_are_split_by_group_and_by_time(cluster, tmp_path, monkeypatch):
    rng, steps = np.random.default_rng(0), np.r_[0:12_000, 0:900]
    value = np.sin(steps / 4) + rng.normal(0, 0.1, len(steps))
    value[[4000, 12_500]] += 3
    frame = pl.DataFrame({"unit": ["a"] * 12_000 + ["b"] * 900, "step": steps, "value": value})
    frame.sort("step").write_parquet(path := tmp_path / "in.parquet")
    whole = ad_table.detect(path, time="step", by="unit", save=tmp_path / "m")
    monkeypatch.setattr(fitted, "_MOST_STRETCH_ROWS", 4000)
    split = ad_table.score(tmp_path / "m", path, scheduler=cluster.address, batch_rows=3000)
    assert_frame_equal(split.frame, whole.frame, rel_tol=1e-9)
    assert [(e.group, e.peak_time) for e in split.events] == [
        (e.group, e.peak_time) for e in whole.events
    ]


def test_rank_fits_its_detectors_on_the_workers(cluster, orders):
    panel, numbers = ["pca", "mahalanobis", "hbos"], orders[:1000].drop("id")
    with distributed.get_task_stream(cluster.client) as stream:
        remote = ad_table.rank(numbers, detector=panel, scheduler=cluster.address)
    assert any("attempt" in str(task["key"]) for task in stream.data)
    assert remote.ranking.scores == pytest.approx(
        ad_table.rank(numbers, detector=panel).ranking.scores
    )


def test_a_damaged_partition_is_named_by_the_worker_that_meets_it(cluster, parts, model, capsys):
    Path("out.csv").write_text("anomaly_score,anomaly_rank,is_anomaly")
    shutil.rmtree(parts)
    parts.mkdir()
    Path("in/1.csv").write_text("id,shop,items,amount\n1,2,3,4\n")
    Path("in/2.csv").write_text("id,shop,items,amount\n1,2,3,4\n1,2,3,4,5\n")
    assert main(["score", str(model), "in", "-o", "out.csv", "--scheduler", cluster.address]) == 2
    assert capsys.readouterr().err.startswith("ad: error: in/2.csv: line 3 has 5 cells")
    assert Path("out.csv").read_text() == "anomaly_score,anomaly_rank,is_anomaly"


def test_a_cluster_without_workers_or_scheduler_is_reported(parts, monkeypatch, capsys):
    monkeypatch.setattr(cluster_module, "_SECONDS_WITHOUT_WORKERS", 0.5)
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 1)
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", processes=True, dashboard_address="127.0.0.1:0"
    ) as empty:
        address = empty.scheduler_address
        assert main(["detect", str(parts), "--scheduler", address]) == 2
        assert "has had no worker" in capsys.readouterr().err
    assert main(["detect", str(parts), "--scheduler", address]) == 2
    assert f"cannot connect to {address}" in capsys.readouterr().err


def test_the_workers_counts_show_the_drift_that_memory_does(cluster, orders, model, tmp_path):
    later = pl.concat([orders[:3000], orders[:3000]]).with_columns(pl.col("items") * 1.3)
    later.write_parquet(tmp_path / "later.parquet", row_group_size=1000)
    options = {"scheduler": cluster.address, "batch_rows": 1000}
    there = ad_table.score(model, tmp_path / "later.parquet", **options).problems
    here = ad_table.score(model, later).problems.filter(kind="drift")
    assert here["column"].to_list() == [None, "items"]
    assert_frame_equal(there.filter(kind="drift"), here)
