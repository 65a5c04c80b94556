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


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__(f"lminfer.vector{width}")
        self.ir = ir.VectorType(ir.DoubleType(), width)


_QUAD, _OCTET = _VectorType(4), _VectorType(8)
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.ir))


def _pack(builder: Any, values: Any) -> Any:
    vector = ir.Constant(ir.VectorType(ir.DoubleType(), len(values)), None)
    for at, value in enumerate(values):
        vector = builder.insert_element(vector, value, cgutils.int32_t(at))
    return vector


def _vector_among(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, _VectorType)), None)


def _elementwise(emit: Callable[..., Any], *operands: Any) -> Any:
    """The typing and code of an operation on floats, or on vectors with any floats spread across them."""
    wide = _vector_among(*operands)
    kinds = [wide if operand == wide else types.float64 for operand in operands]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        spread = (_pack(builder, [a] * wide.ir.count) if wide and a.type != wide.ir else a for a in args)
        return emit(builder, *spread)

    return (wide or types.float64)(*kinds), generate


def _emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fma.v{a.type.count}f64" if isinstance(a.type, ir.VectorType) else "llvm.fma.f64"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type] * 3), name)
    return builder.call(function, [a, b, c])


def _define_on_vectors(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    compiled = intrinsic(lambda _, a, b: _elementwise(emit, a, b))
    overload(operation, jit_options=_INLINE)(
        lambda a, b: (lambda a, b: compiled(a, b)) if _vector_among(a, b) else None
    )


_define_on_vectors(operator.add, ir.IRBuilder.fadd)
_define_on_vectors(operator.sub, ir.IRBuilder.fsub)
_define_on_vectors(operator.mul, ir.IRBuilder.fmul)
overload(operator.neg, jit_options=_INLINE)(lambda a: (lambda a: a * -1.0) if _vector_among(a) else None)
_fma = intrinsic(lambda _, a, b, c: _elementwise(_emit_fma, a, b, c))
_quad = intrinsic(
    lambda _, a, b, c, d: (_QUAD(*[types.float64] * 4), lambda _, builder, sig, args: _pack(builder, args))
)


def _pointer(context: Any, builder: Any, kind: Any, args: Any, vector: Any) -> Any:
    """To the vector in a C-contiguous array, args[0], at the indices that follow it."""
    array = context.make_array(kind)(context, builder, args[0])
    entry = cgutils.get_item_pointer(context, builder, kind, array, args[1 : 1 + kind.ndim])
    return builder.bitcast(entry, vector.ir.as_pointer())


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_pointer(context, builder, signature.args[0], args, signature.return_type), align=8)


def _store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    builder.store(args[-1], _pointer(context, builder, signature.args[0], args, signature.args[-1]), align=8)


_put_quad = intrinsic(lambda _, row, first, values: (types.none(row, types.intp, _QUAD), _store))
_octet = intrinsic(lambda _, table, row, first: (_OCTET(table, types.intp, types.intp), _load))
_put_octet = intrinsic(
    lambda _, table, row, first, values: (types.none(table, types.intp, types.intp, _OCTET), _store)
)


def _emit_transposed(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Three rounds of perfect shuffles turn eight octets."""
    octets, kind = cgutils.unpack_tuple(builder, args[0], 8), ir.VectorType(cgutils.int32_t, 8)
    halves = [ir.Constant(kind, [half + at // 2 + 8 * (at % 2) for at in range(8)]) for half in (0, 4)]
    for _ in range(3):
        octets = [builder.shuffle_vector(octets[k], octets[k + 4], half) for k in range(4) for half in halves]
    return context.make_tuple(builder, signature.return_type, octets)


_transposed = intrinsic(lambda _, octets: (octets(octets), _emit_transposed))


def _transpose_into(source: Any, height: Any, width: Any, target: Any) -> Any:
    def compiled(source: Any, height: Any, width: Any, target: Any) -> None:
        def row(i: int, j: int) -> Any:
            return _octet(source, i, j) if i < height else _zeros()

        for i in range(0, height, 8):
            for j in range(0, width, 8):
                top = (row(i, j), row(i + 1, j), row(i + 2, j), row(i + 3, j))
                turned = _transposed(top + (row(i + 4, j), row(i + 5, j), row(i + 6, j), row(i + 7, j)))  # noqa: RUF005
                for k in range(8):
                    _put_octet(target, j + k, i, turned[k])

    return compiled


_zeros = intrinsic(lambda _: (_OCTET(), lambda *_: ir.Constant(_OCTET.ir, None)))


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
    primitives.adjacent: lambda count: lambda count: range(np.uint64(max(count, 0))),
    primitives.pick: lambda test, a, b: lambda test, a, b: a if test else b,
    primitives.plus: lambda total, value: lambda total, value: _sum(total, value),
    primitives.plus_product: lambda total, a, b: lambda total, a, b: _sum(total, _product(a, b)),
    primitives.lesser: lambda least, value: lambda least, value: _minimum(least, value),
    primitives.greater: lambda most, value: lambda most, value: _maximum(most, value),
    primitives.add_at: _add_at,
    primitives.quads_in: lambda count: lambda count: count // 4,
    primitives.quad: lambda a, b, c, d: lambda a, b, c, d: _quad(a, b, c, d),
    primitives.put_quad: lambda row, first, q: lambda row, first, q: _put_quad(row, first, q),
    primitives.octet: lambda t, row, first: lambda t, row, first: _octet(t, row, first),
    primitives.put_octet: lambda t, row, first, v: lambda t, row, first, v: _put_octet(t, row, first, v),
    primitives.add_octet: lambda t, row, first, v: (
        lambda t, row, first, v: _put_octet(t, row, first, _octet(t, row, first) + v)
    ),
    primitives.transpose_into: _transpose_into,
    primitives.fma: lambda a, b, c: lambda a, b, c: _fma(a, b, c),
    primitives.multiply_add: lambda a, b, c: lambda a, b, c: _fma(a, b, c),
    primitives.memory: lambda at, count, dtype: lambda at, count, dtype: _memory(at, count, dtype),
}

for _primitive, _compiled in _COMPILED.items():
    # Numba lets a function return an array only if it counts references.
    overload(_primitive, jit_options=_INLINE | {"_nrt": _primitive is primitives.memory})(_compiled)
