import decimal

import pyarrow as pa
import pytest
import twostack as ts


class Stream:
    """Another library's data, which can be read only once."""

    def __init__(self, data):
        self.capsules = [data.__arrow_c_stream__()]

    def __arrow_c_stream__(self, requested_schema=None):
        return self.capsules.pop()


def test_a_slice_keeps_its_nulls_in_place():
    sliced = pa.array([9, None, 9, 1, None, 4, 8], pa.int16())[3:]
    assert ts.rolling(sliced, 2).sum() == pa.array([None, None, None, 12])


@pytest.mark.parametrize(
    "kind", [pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
)
def test_text_of_every_layout(kind):
    long = "longer than a view holds"
    text = pa.chunked_array([pa.array(["x", long, "b"], kind)[1:], pa.array([None, long], kind)])
    assert ts.rolling(text, 3).distinct().to_pylist() == [1, 2, 2, 2]
    assert ts.rolling(pa.array([1, 2, 4, 8]), None, by=text).sum().to_pylist() == [1, 2, 4, 9]


@pytest.mark.parametrize("make", [pa.table, pa.record_batch])
def test_a_table_gives_a_table(make):
    result = ts.rolling(make({"k": [*"aba"], "x": [1, 2, 4]}), None, by="k").agg(["sum", "max"])
    assert result.equals(make({"x_sum": [1, 2, 5], "x_max": [1, 2, 4]}))


def test_an_array_gives_a_dict():
    assert ts.rolling(pa.array([1]), 1).agg(["sum"]) == {"sum": pa.array([1])}


def test_declared_text_is_a_string_array_even_if_all_of_it_is_missing():
    latest = ts.Aggregate(empty=str, combine=max, dtype=str)
    assert ts.rolling(pa.array(["a"]), 2).agg(latest) == pa.array([None], pa.string())


def test_a_stream_serves_more_than_one_statistic():
    table = pa.table({"x": [1, 2]})
    for data, expected in [(Stream(table), table), (table.to_reader(), table)]:
        rolling = ts.rolling(data, 1)
        assert rolling.min() == rolling.max() == expected
    rolling = ts.rolling(Stream(table["x"]), 1)
    assert rolling.min() == rolling.max() == table["x"]


def test_an_unsupported_type_is_named():
    with pytest.raises(TypeError, match=r"column 'prices'.*List"):
        ts.rolling(pa.table({"prices": [[decimal.Decimal("1.5")]]}), 1).sum()
