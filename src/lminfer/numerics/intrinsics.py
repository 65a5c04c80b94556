"""The compiled meaning of each operation in `primitives.py`. Importing this loads numba.

No kernel uses `fastmath`, which would undo error-free sums: only the instructions here may be reordered.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from lminfer.numerics import primitives

_ANY_ORDER = ("reassoc", "contract")


def _on_two_floats(emit: Callable[..., Any]) -> Any:
    signature = types.float64(types.float64, types.float64)
    return intrinsic(lambda _, a, b: (signature, lambda context, builder, sig, args: emit(builder, *args)))


def _extreme(name: str) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type] * 2), name)
        return builder.call(function, [a, b], fastmath=("nnan", "nsz"))

    return _on_two_floats(emit)


_sum = _on_two_floats(lambda builder, a, b: builder.fadd(a, b, flags=_ANY_ORDER))
_product = _on_two_floats(lambda builder, a, b: builder.fmul(a, b, flags=("contract",)))
_minimum, _maximum = _extreme("llvm.minnum.f64"), _extreme("llvm.maxnum.f64")
_fma = intrinsic(
    lambda _, a, b, c: (types.float64(*[types.float64] * 3), lambda _, builder, sig, args: builder.fma(*args))
)


def _array_at(_: Any, address: Any, count: Any, dtype: Any) -> Any:
    kind = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
        size = context.get_constant(types.intp, context.get_abi_sizeof(item))
        data = builder.inttoptr(args[0], item.as_pointer())
        context.populate_array(array, data=data, shape=[args[1]], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return kind(types.int64, types.intp, dtype), emit


_memory = intrinsic(_array_at)

_COMPILED: dict[Callable[..., Any], Callable[..., Any]] = {
    # Unsigned, or every index would be tested for counting from the end, which defeats SIMD.
    primitives.lanes: lambda count: lambda count: range(np.uint64(max(count, 0))),
    primitives.pick: lambda test, a, b: lambda test, a, b: a if test else b,
    primitives.plus: lambda total, value: lambda total, value: _sum(total, value),
    primitives.plus_product: lambda total, a, b: lambda total, a, b: _sum(total, _product(a, b)),
    primitives.lesser: lambda least, value: lambda least, value: _minimum(least, value),
    primitives.greater: lambda most, value: lambda most, value: _maximum(most, value),
    primitives.fma: lambda a, b, c: lambda a, b, c: _fma(a, b, c),
    primitives.memory: lambda at, count, dtype: lambda at, count, dtype: _memory(at, count, dtype),
}

for _primitive, _compiled in _COMPILED.items():
    overload(_primitive, jit_options={"forceinline": True, "_nrt": _primitive is primitives.memory})(
        _compiled
    )
