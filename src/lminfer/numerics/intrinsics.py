"""The compiled meaning of each operation in `primitives.py`. Importing this loads numba.

No kernel uses `fastmath`, which would undo error-free sums: only the instructions here may be reordered.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from lminfer.numerics import primitives
from lminfer.numerics.doubles import add

_INLINE = {"forceinline": True, "_nrt": False}


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int, entry: Any) -> None:
        super().__init__(f"lminfer.{width}x{entry}")
        self.ir = ir.VectorType(entry, width)


register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.ir))
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_PACK_WIDTH = 8 if "+avx512f" in _FEATURES else 4
_PACK, _OCTET = _VectorType(_PACK_WIDTH, ir.DoubleType()), _VectorType(8, ir.DoubleType())
_MASK = _VectorType(_PACK_WIDTH, ir.IntType(1))


def _broadcast(builder: Any, value: Any, kind: Any) -> Any:
    if value.type == kind.ir:
        return value
    single = builder.insert_element(ir.Constant(kind.ir, None), value, cgutils.int32_t(0))
    zeros = ir.Constant(ir.VectorType(cgutils.int32_t, kind.ir.count), None)
    return builder.shuffle_vector(single, single, zeros)


def _vector_among(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, _VectorType)), None)


def _elementwise(emit: Callable[..., Any], *operands: Any, result: Any = None) -> Any:
    """The typing and code of an operation on floats, or on vectors with any floats broadcast to them."""
    wide = _vector_among(*operands)
    kinds = [wide if operand == wide else types.float64 for operand in operands]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *(_broadcast(builder, a, wide) if wide else a for a in args))

    return (result or wide or types.float64)(*kinds), generate


def _llvm(name: str, *flags: str) -> Callable[..., Any]:
    def emit(builder: Any, *args: Any) -> Any:
        kind = args[0].type
        suffix = f"v{kind.count}f64" if isinstance(kind, ir.VectorType) else "f64"
        signature = ir.FunctionType(kind, [kind] * len(args))
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
        return builder.call(function, args, fastmath=flags)

    return emit


def _reduction(emit: Callable[..., Any]) -> Any:
    """A step of a sum or an extreme. A vector that goes into a float is folded in halves."""

    def fold(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total, vector = args
        while half := vector.type.count // 2:
            kind = ir.VectorType(cgutils.int32_t, half)
            halves = (ir.Constant(kind, list(range(first, first + half))) for first in (0, half))
            vector = emit(builder, *(builder.shuffle_vector(vector, vector, some) for some in halves))
        return emit(builder, total, builder.extract_element(vector, cgutils.int32_t(0)))

    def typed(_: Any, total: Any, value: Any) -> Any:
        if _vector_among(value) and not _vector_among(total):
            return types.float64(types.float64, value), fold
        return _elementwise(emit, total, value)

    return intrinsic(typed)


def _define_on_vectors(operation: Callable[..., Any], emit: Callable[..., Any], result: Any = None) -> None:
    compiled = intrinsic(lambda _, a, b: _elementwise(emit, a, b, result=result))
    overload(operation, jit_options=_INLINE)(
        lambda a, b: (lambda a, b: compiled(a, b)) if _vector_among(a, b) else None
    )


def _selection(_: Any, mask: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], *(_broadcast(builder, value, _PACK) for value in args[1:]))

    return _PACK(mask, a, b), emit


def _filled(kind: Any) -> Any:
    return intrinsic(
        lambda _, value: (
            kind(types.float64),
            lambda _, builder, sig, args: _broadcast(builder, args[0], kind),
        )
    )


def _emit_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    reading, second_cache, data = map(cgutils.int32_t, (0, 2, 1))
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(args[0], cgutils.voidptr_t), reading, second_cache, data])


_define_on_vectors(operator.add, ir.IRBuilder.fadd)
_define_on_vectors(operator.sub, ir.IRBuilder.fsub)
_define_on_vectors(operator.mul, ir.IRBuilder.fmul)
_define_on_vectors(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), _MASK)
overload(operator.neg, jit_options=_INLINE)(lambda a: (lambda a: a * -1.0) if _vector_among(a) else None)
_sum = _reduction(partial(ir.IRBuilder.fadd, flags=("reassoc", "contract")))
_minimum, _maximum = (_reduction(_llvm(name, "nnan", "nsz")) for name in ("minnum", "maxnum"))
_product = intrinsic(lambda _, a, b: _elementwise(partial(ir.IRBuilder.fmul, flags=("contract",)), a, b))
_fma = intrinsic(lambda _, a, b, c: _elementwise(_llvm("fma"), a, b, c))
_select, _pack_of, _octet_of = intrinsic(_selection), _filled(_PACK), _filled(_OCTET)
_prefetch = intrinsic(lambda _, address: (types.none(types.int64), _emit_prefetch))


def _pointer(context: Any, builder: Any, kind: Any, args: Any, vector: Any) -> Any:
    """To the vector in a C-contiguous array, args[0], at the indices that follow it."""
    array = context.make_array(kind)(context, builder, args[0])
    entry = cgutils.get_item_pointer(context, builder, kind, array, args[1 : 1 + kind.ndim])
    return builder.bitcast(entry, vector.ir.as_pointer())


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_pointer(context, builder, signature.args[0], args, signature.return_type), align=8)


def _store(context: Any, builder: Any, signature: Any, args: Any) -> None:
    builder.store(args[-1], _pointer(context, builder, signature.args[0], args, signature.args[-1]), align=8)


_pack = intrinsic(lambda _, values, at: (_PACK(values, types.intp), _load))
_put_pack = intrinsic(lambda _, values, at, new: (types.none(values, types.intp, _PACK), _store))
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
            return _octet(source, i, j) if i < height else _octet_of(0.0)

        for i in range(0, height, 8):
            for j in range(0, width, 8):
                top = (row(i, j), row(i + 1, j), row(i + 2, j), row(i + 3, j))
                turned = _transposed(top + (row(i + 4, j), row(i + 5, j), row(i + 6, j), row(i + 7, j)))  # noqa: RUF005
                for k in range(8):
                    _put_octet(target, j + k, i, turned[k])

    return compiled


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


def _count_at(counts: Any, at: Any, ones: Any) -> Any:
    def compiled(counts: Any, at: Any, ones: Any) -> None:
        counts[np.uint64(at)] += ones

    return compiled


def _add_doubles_octet(table: Any, row: Any, first: Any, term: Any) -> Any:
    def compiled(table: Any, row: Any, first: Any, term: Any) -> None:
        high, low = add((_octet(table[0], row, first), _octet(table[1], row, first)), term)
        _put_octet(table[0], row, first, high)
        _put_octet(table[1], row, first, low)

    return compiled


_COMPILED: dict[Callable[..., Any], Callable[..., Any]] = {
    # Unsigned, or every index would be tested for counting from the end, which defeats SIMD.
    primitives.lanes: lambda count: lambda count: range(np.uint64(max(count, 0))),
    primitives.adjacent: lambda count: lambda count: range(np.uint64(max(count, 0))),
    primitives.pick: lambda test, a, b: (
        (lambda test, a, b: _select(test, a, b)) if test == _MASK else lambda test, a, b: a if test else b
    ),
    primitives.plus: lambda total, value: lambda total, value: _sum(total, value),
    primitives.plus_product: lambda total, a, b: lambda total, a, b: _sum(total, _product(a, b)),
    primitives.lesser: lambda a, b: (
        (lambda a, b: min(a, b)) if a == types.int64 else lambda a, b: _minimum(a, b)
    ),
    primitives.greater: lambda a, b: (
        (lambda a, b: max(a, b)) if a == types.int64 else lambda a, b: _maximum(a, b)
    ),
    primitives.add_at: _add_at,
    primitives.count_at: _count_at,
    primitives.packs: lambda count: lambda count: range(0, count, _PACK_WIDTH),
    primitives.pack_width: lambda: lambda: _PACK_WIDTH,
    primitives.pack: lambda values, at: lambda values, at: _pack(values, at),
    primitives.put_pack: lambda values, at, new: lambda values, at, new: _put_pack(values, at, new),
    primitives.pack_of: lambda value: lambda value: _pack_of(value),
    primitives.prefetch: lambda address: lambda address: _prefetch(address),
    primitives.octet: lambda t, row, first: lambda t, row, first: _octet(t, row, first),
    primitives.put_octet: lambda t, row, first, v: lambda t, row, first, v: _put_octet(t, row, first, v),
    primitives.add_octet: lambda t, row, first, v: (
        lambda t, row, first, v: _put_octet(t, row, first, _octet(t, row, first) + v)
    ),
    primitives.add_doubles_octet: _add_doubles_octet,
    primitives.octet_of: lambda value: lambda value: _octet_of(value),
    primitives.levels_in: lambda codes, start, rows: lambda codes, start, rows: codes[start],
    primitives.plus_by_level: lambda t, levels, codes, v: lambda t, levels, codes, v: t + v,
    primitives.of_level: lambda totals, levels, codes: lambda totals, levels, codes: totals,
    primitives.transpose_into: _transpose_into,
    primitives.fma: lambda a, b, c: lambda a, b, c: _fma(a, b, c),
    primitives.multiply_add: lambda a, b, c: lambda a, b, c: _fma(a, b, c),
    primitives.memory: lambda at, count, dtype: lambda at, count, dtype: _memory(at, count, dtype),
}

for _primitive, _compiled in _COMPILED.items():
    # Numba lets a function return an array only if it counts references.
    overload(_primitive, jit_options=_INLINE | {"_nrt": _primitive is primitives.memory})(_compiled)
