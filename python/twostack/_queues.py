"""Windows whose caller decides what enters and leaves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from . import _native
from ._aggregate import Aggregate, native
from ._options import word

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from ._kinds import QueueKeywords


class _Queue(_native.Queue):
    __slots__ = ()
    _worst_case: ClassVar[bool]

    def __new__(cls, aggregate: str | Aggregate, **options: Unpack[QueueKeywords]) -> Self:
        given: dict[str, Any] = dict(options)
        # An Aggregate is given every value, so `native` is left to refuse a policy for it.
        policy = given.pop("nan_policy", "omit") if isinstance(aggregate, str) else "omit"
        chosen = native(aggregate, given)
        return super().__new__(cls, chosen, word("nan_policy", policy), cls._worst_case)

    def __repr__(self) -> str:
        return f"<twostack.{type(self).__name__}: {self._describe()} of {len(self)} values>"


class TwoStack(_Queue):
    """A first-in, first-out window with `push`, `pop` and `eval` in amortized O(1).

    `aggregate` is a name, with its options and `nan_policy` as keywords, or a `ts.Aggregate`, which
    is given every value that is pushed, None and NaN too.

    >>> import twostack as ts
    >>> queue = ts.TwoStack("sum")
    >>> for value in (1e20, 1.0, 2.0):
    ...     queue.push(value)
    >>> queue.pop()
    >>> queue.eval(), len(queue)
    (3.0, 2)
    """

    __slots__ = ()
    _worst_case = False


class Daba(_Queue):
    """`TwoStack` with a constant number of combines in every single call (DABA Lite).

    It groups its additions differently, so its last bits may differ from those of other windows.

    >>> import twostack as ts
    >>> queue = ts.Daba("max")
    >>> queue.push(2.0)
    >>> queue.eval()
    2.0
    """

    __slots__ = ()
    _worst_case = True
