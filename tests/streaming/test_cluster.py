import os
import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from pieces import assert_same, cut, simulated

import lminfer as lm

DATA = simulated(200)
FORMULA = "y ~ scale(x) * g + stamp"


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def files(tmp_path):
    for at, part in enumerate([DATA.clear(), *cut(DATA, 10)]):
        (part.write_parquet if at % 2 else part.write_csv)(tmp_path / f"part{at:02}")
    return tmp_path / "part*"


def dask_frame(data=DATA):
    return dd.from_pandas(data.drop("day").to_pandas(), npartitions=10)


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "w"},
        {"cov": "HC3"},
        {"cluster": "site"},
        {"cov": "robust"},
        {"cluster": ["site", "g"]},
        {"time": "stamp"},
        {"sampling_weights": "w", "strata": "g"},
    ],
)
def test_workers_give_the_local_fit(options, client, files):
    local = lm.fit(FORMULA, DATA, **options)
    assert_same(lm.fit(FORMULA, files, client=client, **options), local)
    assert_same(lm.fit(FORMULA, dask_frame(), client=client, **options), local)


def test_workers_fit_random_effects(client, files):
    formula = "y ~ x + (1 | site) + (1 | g)"
    tables = [lm.fit(formula, files, client=client).coefficients(), lm.fit(formula, DATA).coefficients()]
    for name in ("estimate", "std_error", "df"):
        np.testing.assert_allclose(tables[0][name], tables[1][name], 1e-7)


def test_a_dask_frame_needs_no_cluster():
    frame, local = dask_frame(), lm.fit(FORMULA, DATA)
    assert_same(lm.fit(FORMULA, frame), local)
    assert_same(lm.fit(FORMULA, DATA[:1]).update(frame.loc[1:]), local)
    assert_same(lm.fit(FORMULA, frame[frame.g == "a"]), lm.fit(FORMULA, DATA.filter(g="a")))
    assert list(local.influence(data=frame)["row"]) == list(local.influence()["row"])
    np.testing.assert_allclose(local.predict(frame)["estimate"], local.predict(DATA)["estimate"])


def test_second_passes_keep_the_order_and_numbers_of_rows(client, files, monkeypatch):
    monkeypatch.chdir(files.parent)
    model, local = lm.fit(FORMULA, "part*", client=client), lm.fit(FORMULA, DATA)
    assert model.notes[0].endswith("part00 has no rows.")
    for column in ("row", "cooks_d"):
        np.testing.assert_allclose(model.influence()[column], local.influence()[column], rtol=1e-8)
    np.testing.assert_allclose(model.check()["statistic"], local.check()["statistic"], rtol=1e-8)
    assert_same(pickle.loads(pickle.dumps(model)), local)


def test_a_fault_names_its_file_or_partition(client, files):
    faulty = DATA.with_columns(w=pl.when(pl.int_range(200) != 45).then("w").otherwise(-1))
    with pytest.raises(lm.Error, match=r"row 5 \(counting from 0\) of partition 2"):
        lm.fit(FORMULA, dask_frame(faulty), weights="w", client=client)
    model = lm.fit(FORMULA, files, client=client)
    DATA.write_csv(files.parent / "part04")
    with pytest.raises(lm.Error, match="part04 has changed"):
        model.predict()
    DATA.drop("x").write_csv(files.parent / "part04")
    with pytest.raises(lm.Error, match=r"no column 'x' in \S*part04"):
        lm.fit(FORMULA, files, client=client)
    with pytest.raises(lm.Error, match="No file matches"):
        lm.fit(FORMULA, files.parent / "*.csv", client=client)


def test_what_would_move_rows_is_refused(client, files):
    for data in (DATA, "-", [], dask_frame().x):
        with pytest.raises(lm.Error, match="must be a Dask frame, or files"):
            lm.fit(FORMULA, data, client=client)
    with pytest.raises(lm.Error, match="must name a column"):
        lm.fit(FORMULA, files, weights=DATA["w"], client=client)
    with pytest.raises(lm.Error, match="Client"):
        lm.fit(FORMULA, files, client="an address")


def test_a_worker_that_stops_mid_run_loses_no_rows_and_repeats_none(client, tmp_path):
    def partition(marker, parent, at):
        if at == 5 and not os.path.exists(marker) and os.getpid() != parent:
            open(marker, "x").close()
            os._exit(1)  # the worker ends itself, with the results that it holds
        return parts[at]

    parts = [part.drop("day").to_pandas() for part in DATA.iter_slices(10)]
    read = partial(partition, str(tmp_path / "stopped"), os.getpid())
    frame = dd.from_map(read, range(len(parts)), meta=parts[0][:0])
    assert_same(lm.fit(FORMULA, frame, client=client), lm.fit(FORMULA, DATA))
    assert (tmp_path / "stopped").exists()
