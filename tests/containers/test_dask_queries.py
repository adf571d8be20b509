"""A rolling result inside a larger query, which Dask's optimiser rewrites."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import twostack as ts
from pandas.testing import assert_frame_equal, assert_series_equal

ROWS, FILES = 120, 8


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "row": np.arange(ROWS),
            "u": random.permutation(ROWS),
            "v": random.permutation(ROWS),
            "k": random.integers(0, 3, ROWS),
            "x": random.normal(size=ROWS),
            **{f"unused{number}": 0.0 for number in range(8)},
        }
    )


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    """Small files whose indexes all start at 0, so that a mismatch would go unnoticed."""
    folder = tmp_path_factory.mktemp("files")
    for number, rows in enumerate(np.split(np.arange(ROWS), FILES)):
        frame.iloc[rows].to_parquet(folder / f"{number}.parquet", index=False)
    return folder


def total(frame, column="x", **options):
    return ts.rolling(frame[column], 3, min_periods=1, **options).sum()


def set_index(frame):
    frame = frame.assign(key=frame["v"]).set_index("key")
    return frame.sort_index() if isinstance(frame, pd.DataFrame) else frame


def repartition(frame):
    return frame if isinstance(frame, pd.DataFrame) else frame.repartition(npartitions=3)


STEPS = {
    "filter": lambda f: f[f["k"] > 0],
    "filter rows": lambda f: f[f["row"] >= 20],
    "filter by a result": lambda f: f[total(f) > -1],
    "filter by both": lambda f: f[(f["x"] < 1.5) & (total(f, by=f["k"]) > -1)],
    "filter by either": lambda f: f[(f["x"] > 0) | (total(f * 2) > 0)],
    "sort": lambda f: f.sort_values("u"),
    "set_index": set_index,
    "reset_index": lambda f: f.reset_index(drop=True),
    "project": lambda f: f[["row", "u", "v", "k", "x"]],
    "astype": lambda f: f.astype({"k": "float64"}),
    "assign": lambda f: f.assign(x=f["x"] / 2),
    "assign a result": lambda f: f.assign(x=total(f)),
    "assign a grouped result": lambda f: f.assign(x=total(f, by=f["k"], center=True) - f["x"]),
    "repartition": repartition,
}


@pytest.mark.parametrize("seed", [*range(30), 71, 85])
def test_random_queries_equal_pandas(seed, frame, folder):
    random = np.random.default_rng(seed)
    lazy = dd.read_parquet(folder) if seed % 2 else dd.from_pandas(frame, npartitions=4)
    names = random.choice(list(STEPS), 4).tolist()
    names.insert(random.integers(1, 5), random.choice([n for n in STEPS if "result" in n]))
    for name in names:
        lazy, frame = STEPS[name](lazy), STEPS[name](frame)
    wanted = ["row", "x"]
    np.testing.assert_array_equal(lazy[wanted].compute(), frame[wanted], err_msg=str(names))


@pytest.mark.parametrize("prepare", [lambda d: d[d.ok], lambda d: d.sort_values("u")])
def test_a_predicate_keeps_its_input(prepare):
    def query(frame):
        frame = prepare(frame)
        return frame[ts.rolling(frame.x, 2).sum() > 50]

    frame = pd.DataFrame(
        {"x": [100.0, 1, 1, 100, 1, 1], "ok": [False, True, True] * 2, "u": [0, 2, 3, 1, 4, 5]}
    )
    assert_frame_equal(query(dd.from_pandas(frame, 2)).compute(), query(frame))


def test_a_predicate_on_a_merge_keeps_its_input(frame):
    def query(left):
        joined = left.merge(pd.DataFrame({"k": [0, 1, 2], "w": [1, 2, 3]}), "left", on="k")
        return joined[(joined["w"] > 1) & (total(joined) > 0)]["row"]

    assert query(dd.from_pandas(frame, 3)).compute().tolist() == query(frame).tolist()


@pytest.mark.parametrize("chosen", [0, 5, slice(2, 7)])
def test_chosen_partitions_of_parquet_files_line_up(chosen, frame, folder):
    lazy = dd.read_parquet(folder)
    rows = np.arange(ROWS).reshape(FILES, -1)[chosen].ravel()
    expected = frame.assign(r=total(frame)).iloc[rows]
    np.testing.assert_array_equal(total(lazy).partitions[chosen].compute(), expected["r"])
    chosen_rows = lazy.assign(r=total(lazy)).partitions[chosen]
    for wanted in (["row", "r"], expected.columns.tolist()):
        np.testing.assert_array_equal(chosen_rows[wanted].compute(), expected[wanted])


@pytest.mark.parametrize("center", [False, True])
def test_optimizing_and_persisting_keep_the_result(center, frame, folder):
    expected = total(frame, center=center)
    for lazy in (dd.from_pandas(frame, 3), dd.read_parquet(folder)):
        result = total(lazy, center=center)
        kept = [*dask.optimize(result), *dask.persist(result), result.optimize(), result.persist()]
        for again in kept:
            assert_series_equal(again.compute(), expected, check_index=False)
        assert len(result) == ROWS
        assert result.head(3).tolist() == expected.head(3).tolist()
