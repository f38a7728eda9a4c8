"""Plain memory for code that needs a compressed weight's bytes, and may write to them unseen.

A loan lasts while anything holds its storage. Until then every use of the weight first looks for
changes in that memory, and every write to the weight goes there too.
"""

import functools
import os
import threading
import warnings
import weakref
from typing import Any

import torch
import xxhash

from hans_npu._layers import contents
from hans_npu._runtime.memory import address, copy_bits
from hans_npu.compressed import CompressedTensor

# By the id of the CompressedTensor. Nearly always empty, which a layer's call can see at no cost.
outstanding: dict[int, "_Loan"] = {}
# Held by whatever changes a loan or a stream. No thread of a child would release it.
lock = threading.RLock()
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


class _Loan:
    def __init__(self, stored: CompressedTensor, transposed: bool) -> None:
        self.stored, self._transposed = weakref.ref(stored), transposed
        with torch.inference_mode(False):
            self.values = contents.decode(stored, transposed)
        self.seen = self.fingerprint()
        self.is_for_good = False
        self._lent: weakref.ref[torch.UntypedStorage] | None = None

    def fingerprint(self) -> int | None:
        if not self.values.is_cpu:
            return None
        return xxhash.xxh3_128_intdigest(_bytes(self.values).numpy().data)

    def _storage(self) -> torch.UntypedStorage | None:
        return self._lent() if self._lent else None

    def lend(self) -> torch.Tensor:
        storage = self._storage()
        if storage is None or (self.values.is_cpu and storage.is_shared()):  # It has moved.
            # A storage of its own for the same bytes, so that they are still there when it dies.
            start = int(self.values.storage_offset()) * self.values.itemsize
            storage = self.values.untyped_storage()[start : start + self.values.nbytes]
            self._lent = weakref.ref(storage)
            weakref.finalize(storage, self._end, id(self.stored())).atexit = False
        return self.values.new_empty(0).set_(storage, 0, self.values.shape, self.values.stride())

    def settle(self) -> None:
        if (stored := self.stored()) is None:
            return
        if (now := self.fingerprint()) is None:
            held = contents.decode(stored, self._transposed)
            unchanged = torch.equal(_bytes(self.values), _bytes(held))
        else:
            unchanged = now == self.seen
        if not unchanged:
            contents.require_writable(stored)
            contents.rewrite(stored, self._transposed, self.values)
            self.seen = now

    def _end(self, key: int) -> None:
        with lock:
            try:
                self.settle()
            finally:
                if outstanding.get(key) is self and self._storage() is None:
                    del outstanding[key]


def _bytes(values: torch.Tensor) -> torch.Tensor:
    return values.view(-1).view(torch.uint8)


def _loan_of(stored: CompressedTensor) -> _Loan | None:
    loan = outstanding.get(id(stored))
    return loan if loan and loan.stored() is stored else None


def is_lent(stored: CompressedTensor) -> bool:
    return _loan_of(stored) is not None


def borrow(stored: CompressedTensor, transposed: bool) -> torch.Tensor:
    """The whole weight, in the same memory for all who hold it at one time."""
    with lock:
        loan = outstanding[id(stored)] = _loan_of(stored) or _Loan(stored, transposed)
        return loan.lend()


def settle(stored: CompressedTensor) -> None:
    """Bring into the stream whatever borrowers have written."""
    with lock:
        if loan := _loan_of(stored):
            loan.settle()


def write(stored: CompressedTensor, transposed: bool, values: torch.Tensor) -> None:
    with lock:
        contents.rewrite(stored, transposed, values)
        if loan := _loan_of(stored):
            copy_bits(loan.values, values)
            loan.seen = loan.fingerprint()


@functools.total_ordering
class Pointer:
    """What `data_ptr` gives. Most callers only compare it, and for them nothing is decoded.

    Nobody can tell when a number is last used. So one that is handed out stays good, and its
    memory taken, for as long as the weight lives.
    """

    def __init__(self, stored: CompressedTensor, transposed: bool, offset: int) -> None:
        self._stored, self._transposed, self._offset = weakref.ref(stored), transposed, offset
        self._key = id(stored), offset

    def __index__(self) -> int:
        if (stored := self._stored()) is None:
            raise RuntimeError("this pointer is to a compressed weight that no longer exists")
        with lock:
            whole = borrow(stored, self._transposed)
            if not (loan := outstanding[id(stored)]).is_for_good:
                loan.is_for_good = True
                weakref.finalize(stored, id, whole)  # Holds `whole` until then.
                warnings.warn(
                    "a pointer into a compressed weight was taken, so a plain copy of it now "
                    "stays in memory. compress_model frees it; state_dict() needs none",
                    stacklevel=2,
                )
        return address(whole) + self._offset

    @property
    def _as_parameter_(self) -> int:
        """For ctypes."""
        return int(self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Pointer):
            return self._key == other._key
        loan = outstanding.get(self._key[0])
        return loan is not None and address(loan.values) + self._offset == other

    def __hash__(self) -> int:
        return hash(self._key)

    def __lt__(self, other: Any) -> bool:
        return int(self) < int(other)

    def __mod__(self, divisor: int) -> int:
        """torch starts every allocation on a multiple of 64."""
        return (self._offset if 64 % divisor == 0 else int(self)) % divisor

    def __add__(self, size: int) -> int:
        return int(self) + size

    __radd__ = __add__

    def __sub__(self, other: Any) -> int:
        return int(self) - int(other)

    def __rsub__(self, other: int) -> int:
        return other - int(self)

    def __repr__(self) -> str:
        return f"<pointer to byte {self._offset} of the compressed weight {self._key[0]:#x}>"
