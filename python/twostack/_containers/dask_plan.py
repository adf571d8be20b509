"""The nodes of Dask's query plan that keep a rolling result right under every rewrite.

Dask's optimiser assumes that whatever lines up with a frame was computed a row at a time. It then
feels free to move a filter beneath a sort or another filter, and to join the small files of one
branch of a query but not those of another. A rolling result lines up with its frame, and depends
on the other rows, so it has to forbid both. This is the only module that uses Dask's private names.
"""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any, Protocol

import dask.dataframe as dd
from dask._collections import new_collection
from dask.dataframe.dask_expr._cumulative import CumulativeAggregations
from dask.dataframe.dask_expr._expr import Expr, _DelayedExpr
from dask.dataframe.dask_expr._reductions import ApplyConcatApply
from dask.dataframe.dask_expr.io.io import FusedIO
from dask.dataframe.dask_expr.io.parquet import ReadParquet


class Work(Protocol):
    """What a node computes from the partitions of its frame."""

    @property
    def empty(self) -> Any:
        """The result of no rows."""

    def tasks(self, frame: Any, name: str) -> Any:
        """A graph that makes the keys `(name, 0)`, `(name, 1)`... from the expression `frame`."""


class _Aligned(CumulativeAggregations):
    """A node that Dask knows to line up with its frame, as it knows of a cumulative sum.

    Otherwise assigning it to a frame with unknown divisions would join the two on their index.
    """

    def _divisions(self) -> Any:
        return self.frame.divisions

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        return None


class TwostackRolling(_Aligned):
    """A result for each row. The graph is built only once the partitions are final."""

    _parameters = ["frame", "work", "witness"]  # noqa: RUF012

    @cached_property
    def _meta(self) -> Any:
        return self.work.empty

    def __str__(self) -> str:
        return f"TwostackRolling({self.frame}, {self.work})"

    def _lower(self) -> None:
        return None

    def _layer(self) -> Any:
        return self.work.tasks(self.frame, self._name)


class TwostackAtLabels(Expr):
    """One partition of results, which has nothing to do with the rows of its frame."""

    _parameters = ["frame", "work"]  # noqa: RUF012

    @cached_property
    def _meta(self) -> Any:
        return self.work.empty

    def __str__(self) -> str:
        return f"TwostackAtLabels({self.frame}, {self.work})"

    def _divisions(self) -> Any:
        return None, None

    def _layer(self) -> Any:
        return self.work.tasks(self.frame, self._name)


class TwostackWitness(_DelayedExpr):
    """A second reader of the rolling input, which computes nothing.

    Dask moves a filter beneath a node only if all the node's other readers are part of the filter's
    predicate. It never counts a delayed value as such a part, so this one holds the filter back.
    """

    _parameters = ["frame"]  # noqa: RUF012

    @cached_property
    def _name(self) -> str:
        return f"twostack-witness-{self.frame._name}"

    @property
    def _meta(self) -> None:
        return None

    def __str__(self) -> str:
        return "TwostackWitness"

    def _layer(self) -> Any:
        return {}


class TwostackFiles(FusedIO):
    """A reader whose files are already joined, as far as Dask can tell: each with no other."""

    @cached_property
    def _name(self) -> str:
        return f"twostack-files-{self.operand('_expr')._name}"

    @cached_property
    def _fusion_buckets(self) -> Any:
        return [[partition] for partition in self.operand("_expr")._partitions]

    def _substitute(self, *_: Any, **__: Any) -> Any:
        return self


def _parquet_readers(node: Any) -> list[Any]:
    return [below for below in node.walk() if isinstance(below, ReadParquet)]


class TwostackUnfused(_Aligned):
    """Stops Dask from joining the Parquet files beneath it, as it would for each branch by itself.

    It climbs to the top of the query, to be above every frame that the result is matched with.
    """

    _parameters = ["frame"]  # noqa: RUF012

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        if not isinstance(parent, Expr) or isinstance(parent, ApplyConcatApply | TwostackWitness):
            return None
        operands = [op.frame if isinstance(op, TwostackUnfused) else op for op in parent.operands]
        bare = type(parent)(*operands)
        return bare if isinstance(bare, TwostackUnfused) else TwostackUnfused(bare)

    def _tune_down(self) -> Any:
        frame = self.frame
        for reader in _parquet_readers(frame):
            frame = frame.substitute(reader, TwostackFiles(reader))
        return frame

    def _lower(self) -> Any:
        return self.frame

    def _layer(self) -> Any:
        return {key: (self.frame._name, key[1]) for key in self.__dask_keys__()}


def aligned(frame: Any, work: Work) -> Any:
    """The lazy result of `work`, with the partitions of the collection `frame`."""
    node: Any = TwostackRolling(frame.expr, work, TwostackWitness(frame.expr))
    if _parquet_readers(node):
        node = TwostackUnfused(node)
    return _collection(node)


def gathered(frame: Any, work: Work) -> Any:
    """The lazy result of `work`, as one partition."""
    return _collection(TwostackAtLabels(frame.expr, work))


def _collection(node: Any) -> Any:
    result = new_collection(node)
    vars(result)["__dask_postpersist__"] = partial(_postpersist, result)
    return result


def _postpersist(collection: Any) -> Any:
    """How to rebuild `collection` from a graph.

    `dask.optimize` passes the whole graph, and Dask's own way would take the keys that come first
    in the alphabet for those of the result.
    """
    default, arguments = type(collection).__dask_postpersist__(collection)
    keys = collection.expr.__dask_keys__()

    def rebuild(graph: Any, *arguments: Any, **keywords: Any) -> Any:
        if keys[0] not in graph:
            return default(graph, *arguments, **keywords)
        return dd.from_graph(graph, collection._meta, collection.divisions, keys, "twostack")

    return rebuild, arguments
