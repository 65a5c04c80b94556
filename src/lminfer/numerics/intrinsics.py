"""The compiled meaning of each operation in `primitives.py`. Importing this loads numba.

No kernel uses `fastmath`, which would undo error-free sums: only the instructions here may be reordered.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from lminfer.numerics import primitives
from lminfer.numerics.doubles import add

_INLINE = {"forceinline": True, "_nrt": False}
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
_VECTOR = ir.VectorType(ir.DoubleType(), 4)


class _QuadType(types.Type):  # type: ignore[misc]
    pass


_QUAD = _QuadType("lminfer.quad")
register_model(_QuadType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pack(builder: Any, values: Any) -> Any:
    vector = ir.Constant(_VECTOR, None)
    for at, value in enumerate(values):
        vector = builder.insert_element(vector, value, cgutils.int32_t(at))
    return vector


def _elementwise(emit: Callable[..., Any], *operands: Any) -> Any:
    """The typing and code of an operation on floats, or on quads with any floats spread across them."""
    kinds = [_QUAD if operand == _QUAD else types.float64 for operand in operands]
    wide = _QUAD in kinds

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *(_pack(builder, [a] * 4) if wide and a.type != _VECTOR else a for a in args))

    return (_QUAD if wide else types.float64)(*kinds), generate


def _emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = "llvm.fma.v4f64" if a.type == _VECTOR else "llvm.fma.f64"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type] * 3), name)
    return builder.call(function, [a, b, c])


def _define_on_quads(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    compiled = intrinsic(lambda _, a, b: _elementwise(emit, a, b))
    overload(operation, jit_options=_INLINE)(
        lambda a, b: (lambda a, b: compiled(a, b)) if _QUAD in (a, b) else None
    )


_define_on_quads(operator.add, ir.IRBuilder.fadd)
_define_on_quads(operator.sub, ir.IRBuilder.fsub)
_define_on_quads(operator.mul, ir.IRBuilder.fmul)
overload(operator.neg, jit_options=_INLINE)(lambda a: (lambda a: a * -1.0) if a == _QUAD else None)
_fma = intrinsic(lambda _, a, b, c: _elementwise(_emit_fma, a, b, c))
_quad = intrinsic(
    lambda _, a, b, c, d: (_QUAD(*[types.float64] * 4), lambda _, builder, sig, args: _pack(builder, args))
)


def _store_quad(context: Any, builder: Any, signature: Any, args: Any) -> None:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    builder.store(args[2], builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer()), align=8)


_put_quad = intrinsic(lambda _, row, first, values: (types.none(row, types.intp, _QUAD), _store_quad))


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


def _add_at(matrix: Any, i: Any, j: Any, term: Any) -> Any:
    def compiled(matrix: Any, i: Any, j: Any, term: Any) -> None:
        matrix[0, i, j], matrix[1, i, j] = add((matrix[0, i, j], matrix[1, i, j]), term)

    return compiled


_COMPILED: dict[Callable[..., Any], Callable[..., Any]] = {
    # Unsigned, or every index would be tested for counting from the end, which defeats SIMD.
    primitives.lanes: lambda count: lambda count: range(np.uint64(max(count, 0))),
    primitives.pick: lambda test, a, b: lambda test, a, b: a if test else b,
    primitives.plus: lambda total, value: lambda total, value: _sum(total, value),
    primitives.plus_product: lambda total, a, b: lambda total, a, b: _sum(total, _product(a, b)),
    primitives.lesser: lambda least, value: lambda least, value: _minimum(least, value),
    primitives.greater: lambda most, value: lambda most, value: _maximum(most, value),
    primitives.add_at: _add_at,
    primitives.quads_in: lambda count: lambda count: count // 4,
    primitives.quad: lambda a, b, c, d: lambda a, b, c, d: _quad(a, b, c, d),
    primitives.put_quad: lambda row, first, q: lambda row, first, q: _put_quad(row, first, q),
    primitives.fma: lambda a, b, c: lambda a, b, c: _fma(a, b, c),
    primitives.memory: lambda at, count, dtype: lambda at, count, dtype: _memory(at, count, dtype),
}

for _primitive, _compiled in _COMPILED.items():
    # Numba lets a function return an array only if it counts references.
    overload(_primitive, jit_options=_INLINE | {"_nrt": _primitive is primitives.memory})(_compiled)
