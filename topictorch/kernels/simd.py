"""Eight float32 lanes as a numba value.

numba's own vectoriser leaves short rows of unknown length mostly scalar, so the CPU kernels
spell out their vectors. These are portable LLVM vectors: AVX on x86, pairs of NEON registers on Arm.
Offsets count float32s from the start of a C-contiguous array, and are not checked.

numba's cache does not see edits to this file: delete the kernels' __pycache__ after one.
"""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_FAST = ("contract", "nsz", "nnan", "ninf")

intrinsic: Any = numba.extending.intrinsic
jit: Any = numba.njit(fastmath=True, error_model="numpy", cache=True, nogil=True)
parallel_jit: Any = numba.njit(fastmath=True, error_model="numpy", cache=True, nogil=True, parallel=True)
inline_jit: Any = numba.njit(fastmath=True, error_model="numpy", inline="always")
# Without reference counts, over which threads would otherwise fight in an inner loop.
_UNCOUNTED: Any = {"_nrt": False}
uncounted_jit: Any = numba.njit(fastmath=True, error_model="numpy", cache=True, nogil=True, **_UNCOUNTED)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _define_operator(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def infer(context: Any) -> Any:
        return lambda left, right: _lanes if left == right == _lanes else None

    @lower_builtin(symbol, _Lanes, _Lanes)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=_FAST)


for _symbol, _instruction in (
    (operator.add, "fadd"),
    (operator.iadd, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define_operator(_symbol, _instruction)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT, LANES), order))


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _lanes(array, offset), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, offset, value), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at `offset`, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, keep near, data

    return types.void(array, offset), emit


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = context.cast(builder, arguments[0], signature.args[0], types.float32)
        first = builder.insert_element(ir.Constant(_VECTOR, None), value, _INT(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return _lanes(number), emit


@intrinsic
def maximum(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _lanes(left, right), emit


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float32(vector, index), emit


@intrinsic
def sums(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The totals of four vectors, in lanes 0 to 3 and again in lanes 4 to 7."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def add_neighbours(left: Any, right: Any) -> Any:
            even = [0, 2, 8, 10, 4, 6, 12, 14]
            odd = [i + 1 for i in even]
            return builder.fadd(_shuffle(builder, left, right, even), _shuffle(builder, left, right, odd))

        halves = add_neighbours(add_neighbours(*arguments[:2]), add_neighbours(*arguments[2:]))
        return builder.fadd(halves, _shuffle(builder, halves, halves, [4, 5, 6, 7, 0, 1, 2, 3]))

    return _lanes(a, b, c, d), emit
