"""`ols` and the matrices, against exact least squares and pandas."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import twostack as ts
from numpy.testing import assert_allclose, assert_array_equal


def data(rows, count, offset=0.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, count))
    y = 3 + x @ np.arange(1.0, count + 1) + rng.normal(size=rows)
    y[rng.random(rows) < 0.05] = x[rng.random(rows) < 0.05, -1] = np.nan
    return y + offset, x + offset


def exact(y, x, intercept, ridge):
    """The coefficients, intercept, r2 and last residual, by elimination in fractions."""
    whole = ~np.isnan(y + x.sum(1))
    rational = np.vectorize(Fraction, otypes=[object])
    y, x = (
        rational(y[whole]),
        rational(np.c_[x, np.ones(len(x))][whole][:, : x.shape[1] + intercept]),
    )
    size = x.shape[1]
    system = np.c_[x.T @ x, x.T @ y]
    for column in range(size - intercept):
        system[column, column] += Fraction(ridge)
    for column in range(size):
        system[column] /= system[column, column]
        for row in set(range(size)) - {column}:
            system[row] -= system[row, column] * system[column]
    residuals = y - x @ system[:, -1]
    spread = y - y.sum() / len(y) * intercept
    r2 = 1 - (residuals @ residuals) / (spread @ spread)
    last = residuals[-1] if whole[-1] else np.nan
    return [float(one) for one in (*system[:, -1], *[0] * (not intercept), r2, last)]


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(("intercept", "ridge"), [(True, 0), (False, 0), (True, 2.5), (False, 0.5)])
@pytest.mark.parametrize(("count", "window"), [(1, 9), (2, 1100), (3, 60), (4, None), (7, 30)])
def test_each_window_is_its_least_squares_fit(count, window, intercept, ridge, offset):
    y, x = data(2300 if window == 1100 else 150, count, offset)
    fit = ts.rolling(y, window, min_periods=1).ols(x, intercept, ridge)
    assert list(fit) == [*(f"x{index}" for index in range(count)), "intercept", "r2", "residual"]
    for row in np.linspace(40, len(y) - 1, 4).astype(int):
        rows = slice(max(row + 1 - (window or row + 1), 0), row + 1)
        wanted = exact(y[rows], x[rows], intercept, ridge)
        assert_allclose([result[row] for result in fit.values()], wanted, 1e-9, 1e-9)


def test_sixty_four_regressors_and_no_more():
    y, x = data(130, 65)
    fit = ts.rolling(y, 120, min_periods=1).ols(x[:, :64])
    whole = ~np.isnan(y[10:])
    wanted = np.linalg.lstsq(np.c_[x[10:, :64], np.ones(120)][whole], y[10:][whole])[0]
    assert_allclose([result[-1] for result in fit.values()][:65], wanted, 1e-8, 1e-9)
    with pytest.raises(ValueError, match="1 to 64 regressors, but 65 were given"):
        ts.rolling(y, 120).ols(x)


@pytest.mark.parametrize("count", [3, 6])
@pytest.mark.parametrize("outlier", [1e15, np.inf, np.nan])
def test_an_outlier_that_has_left_changes_no_bit(outlier, count):
    y, x = data(200, count)
    before = ts.rolling(y, 20, min_periods=1).ols(x)
    y[50] = x[55, 0] = outlier
    for name, after in ts.rolling(y, 20, min_periods=1).ols(x).items():
        assert_array_equal(after[75:], before[name][75:])


def test_large_integers_are_centred_before_they_become_floats():
    x = np.array([0, 1, 3, 4, 9]) + 2**60
    fit = ts.rolling(2 * x + 5, 4).ols(x)
    assert_allclose([fit["x0"][-1], fit["r2"][-1], fit["residual"][-1]], [2, 1, 0], atol=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
def test_a_window_that_does_not_determine_the_fit_is_missing(intercept):
    y, x = np.random.default_rng(1).normal(size=(2, 300))
    rolling = ts.rolling(np.ma.asarray(y), 50, min_periods=1)
    for regressors in ([x, 3 * x], [x, y, x - 2 * y], [x, 0 * x]):
        assert all(result.mask.all() for result in rolling.ols(regressors, intercept).values())
        assert not rolling.ols(regressors, intercept, ridge=1)["x0"].mask.any()
    assert rolling.ols([x, x**2], intercept)["x0"].mask.sum() == 1 + intercept


def test_a_column_of_ones_is_an_intercept():
    y, x = data(100, 2, 1e9)
    rolling = ts.rolling(y, 30, min_periods=20)
    own, ones = rolling.ols(x), rolling.ols(np.c_[np.ones(100), x], intercept=False)
    for theirs, ours in [("x0", "intercept"), ("x1", "x0"), ("residual", "residual")]:
        assert_allclose(ones[theirs], own[ours], 1e-9, 1e-9)
    assert np.isnan(rolling.ols(np.c_[np.ones(100), x])["x0"]).all()


def test_regressors_in_every_form():
    y, x = data(40, 2)
    frame = pd.DataFrame({"y": y, "a": x[:, 0], "b": x[:, 1]})
    wanted = np.column_stack(list(ts.rolling(y, 9, min_periods=5).ols(x).values()))
    rolling = ts.rolling(frame["y"], 9, min_periods=5)
    for regressors in (frame[["a", "b"]], [frame["a"], frame["b"]], {"a": x[:, 0], "b": x[:, 1]}):
        fit = rolling.ols(regressors)
        assert list(fit) == ["a", "b", "intercept", "r2", "residual"]
        assert_array_equal(fit, wanted)
    assert_array_equal(rolling.ols(x.tolist()), wanted)
    assert_array_equal(ts.rolling(frame, 9, min_periods=5).ols(["a", "b"])["y"], wanted)
    assert_allclose(rolling.ols(frame["a"])["a"], rolling.slope(frame["a"]), 1e-12)


def test_labels_have_no_residual():
    fit = ts.rolling([1.0, 3.0, 8.0], 2, times=[1, 2, 3], at=[2]).ols([0, 1, 2])
    assert {name: result.tolist() for name, result in fit.items()} == {
        "x0": [2],
        "intercept": [1],
        "r2": [1],
    }


@pytest.mark.parametrize(
    ("regressors", "options", "error", "words"),
    [
        ([np.ones(3), np.ones(2)], {}, ValueError, "3 rows but another has 2"),
        (np.ones((2, 3)), {}, ValueError, "3 rows but another has 2"),
        ({}, {}, ValueError, "1 to 64 regressors, but 0 were given"),
        (np.ones((3, 1, 1)), {}, ValueError, "have 3 dimensions"),
        ({"r2": np.ones(3)}, {}, ValueError, "two results of ols are called 'r2'"),
        ({"a": ["p", "q", "r"]}, {}, TypeError, "ols needs numbers"),
        (np.ones(3), {"ridge": -1}, ValueError, "ridge is -1"),
    ],
)
def test_bad_regressors_are_refused(regressors, options, error, words):
    with pytest.raises(error, match=words):
        ts.rolling(np.ones(3), 2).ols(regressors, **options)


@pytest.mark.parametrize("name", ["cov", "corr"])
def test_the_matrices_are_those_of_pandas(name):
    y, x = data(60, 3)
    frame = pd.DataFrame(np.c_[y, x], pd.date_range("2025-01-01", periods=60), list("dbca"))
    wanted = getattr(frame.rolling("9D", min_periods=4), name)()
    got = getattr(ts.rolling(frame, "9d", min_periods=4), f"{name}_matrix")()
    pd.testing.assert_frame_equal(got, wanted, rtol=1e-9)
    for array, axis in [(frame.to_numpy(), 0), (frame.to_numpy().T, -1)]:
        matrices = getattr(ts.rolling(array, 9, min_periods=4, axis=axis), f"{name}_matrix")()
        assert matrices.shape == (60, 4, 4)
        assert_allclose(matrices.reshape(240, 4), wanted, 1e-9, 1e-12)


def test_a_matrix_leaves_out_the_keys_and_keeps_to_the_step():
    frame = pd.DataFrame({"a": [1, 2, 3, 4, 7], "k": list("pqpqp"), "b": [1, 0, 5, 0, 3]})
    got = ts.rolling(frame, 2, by="k", step=4).cov_matrix()
    assert got.loc[4].to_dict() == {"a": {"a": 8, "b": -4}, "b": {"a": -4, "b": 2}}
    assert len(got) == 4


def test_a_matrix_that_is_too_large_is_refused():
    with pytest.raises(MemoryError, match="20000 x 20000 matrix for each of 1000000 rows"):
        ts.rolling(np.broadcast_to(0.0, (20_000, 1_000_000)), 5).corr_matrix()
    with pytest.raises(ValueError, match="2-D array"):
        ts.rolling([1.0, 2.0], 2).corr_matrix()
