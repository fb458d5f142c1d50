"""A numba type that holds 16 floats, so that kernels say exactly what lies along the vector lanes.

Every operation is generic LLVM vector code, which LLVM lowers to whatever the processor has (AVX-512, AVX2,
NEON). Comparisons give masks; `+`, `-`, `<`, `<=` and `&` work as on arrays.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from causalinfo.compiling import compiled

LANES = 16

# Kernels allocate nothing, so they go without the reference counts that would sit in their inner loops.
kernel = compiled(error_model="numpy", _nrt=False)
inlined = njit(forceinline=True, error_model="numpy", _nrt=False)


class Lanes(types.Type):
    """The numba type of a vector of floats, or of booleans (a mask)."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


_MASK = Lanes(types.boolean)


def _shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), LANES), picks))


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The 16 values from `offset` on, counted through the flattened C-contiguous array. Unchecked."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *args), align=1)

    return (Lanes(array.dtype)(array, types.intp), emit) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1]), align=1)

    return (types.none(array, types.intp, Lanes(array.dtype)), emit) if array.layout == "C" else None


@intrinsic
def pick(_: Any, array: Any, offset: Any) -> Any:
    """The one value at `offset` of the flattened array, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return _splat(builder, builder.load(builder.gep(data, [args[1]])))

    return (Lanes(array.dtype)(array, types.intp), emit) if array.layout == "C" else None


def _splat(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, value, ir.IntType(32)(0)), [0] * LANES)


@intrinsic
def fill(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane, with the dtype of the array or vector `like`."""
    return Lanes(like.dtype)(like, like.dtype), lambda _, builder, __, args: _splat(builder, args[1])


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return chosen(_MASK, chosen, chosen), lambda _, builder, __, args: builder.select(*args)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer whose lowest bit is the first lane: 0 if no lane is set."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(LANES)), context.get_value_type(types.intp))

    return types.intp(_MASK), emit


@intrinsic
def count_bits(_: Any, value: Any) -> Any:
    return types.intp(types.intp), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    """The place of the lowest set bit, of which there must be one."""
    return types.intp(types.intp), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _sum(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b) if isinstance(a.type.element, ir.IntType) else builder.fadd(a, b)


def _absolute_difference(builder: Any, a: Any, b: Any) -> Any:
    name = f"llvm.fabs.v{LANES}{a.type.element.intrinsic_name}"
    absolute = cgutils.get_or_insert_function(builder.module, ir.FunctionType(a.type, [a.type]), name)
    return builder.call(absolute, [builder.fsub(a, b)])


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        folded = args[0]
        for step in (8, 4, 2, 1):
            folded = _larger(builder, folded, _shuffle(builder, folded, [i ^ step for i in range(LANES)]))
        return builder.extract_element(folded, ir.IntType(32)(0))

    return vector.dtype(vector), emit


def _lanewise(emit: Callable[..., Any], result: Lanes | None = None) -> Any:
    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Any:
        return (result or a)(a, a), lambda _, builder, __, args: emit(builder, *args)

    return operation


def _bind(symbol: Callable[..., Any], operation: Any) -> None:
    @overload(symbol, jit_options={"forceinline": True})
    def _(a: Any, b: Any) -> Any:
        def apply(a: Any, b: Any) -> Any:
            return operation(a, b)

        return apply if isinstance(a, Lanes) and a == b else None


maximum = _lanewise(_larger)
minimum = _lanewise(_smaller)
apart = _lanewise(_absolute_difference)
_bind(operator.add, _lanewise(_sum))
_bind(operator.sub, _lanewise(lambda builder, a, b: builder.fsub(a, b)))
_bind(operator.and_, _lanewise(lambda builder, a, b: builder.and_(a, b)))
_bind(operator.lt, _lanewise(lambda builder, a, b: builder.fcmp_ordered("<", a, b), _MASK))
_bind(operator.le, _lanewise(lambda builder, a, b: builder.fcmp_ordered("<=", a, b), _MASK))


@inlined
def tally(counts: Any, mask: Any) -> Any:
    """`counts`, plus one in the lanes of the mask."""
    return where(mask, counts + fill(counts, 1), counts)


def aligned(shape: tuple[int, ...], dtype: Any) -> Any:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % 64)
