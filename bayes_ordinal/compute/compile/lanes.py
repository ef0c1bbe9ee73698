"""A Numba type for 16 floats that move together, one for each group of a block.

Kernels written with it read as scalar code and are certain to compile to the processor's vector instructions.
Arithmetic and comparisons work as on NumPy arrays, and a plain number stands for itself in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import Tuple
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bayes_ordinal.compute.blocks import WIDTH

type Lanes = Any

_FLOATS, _INTEGERS, _FLAGS = (ir.VectorType(kind, WIDTH) for kind in (ir.DoubleType(), ir.IntType(64), ir.IntType(1)))
_FUSE = ("contract",)


class _LanesType(types.Type):
    pass


_lanes, _mask = _LanesType("lanes"), _LanesType("mask")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _lanes else _FLAGS)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _LanesType):
        return value
    first = builder.insert_element(_FLOATS(None), context.cast(builder, value, kind, types.float64), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lowering(emit: Callable) -> Callable:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_widen(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    return generate


def _binary(functions: list[Callable], result: _LanesType, emit: Callable) -> None:
    for function in functions:
        type_callable(function)(lambda _: lambda a, b: result if {a, b} & {_lanes, _mask} else None)
        for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            lower_builtin(function, *kinds)(_lowering(emit))


def _unary(function: Callable, emit: Callable) -> None:
    type_callable(function)(lambda _: lambda a: a if isinstance(a, _LanesType) else None)
    lower_builtin(function, _LanesType)(_lowering(emit))


def _llvm(name: str) -> Callable:
    def emit(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), [x])

    return emit


_binary([operator.add, operator.iadd], _lanes, lambda b, x, y: b.fadd(x, y, flags=_FUSE))
_binary([operator.sub, operator.isub], _lanes, lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_binary([operator.mul, operator.imul], _lanes, lambda b, x, y: b.fmul(x, y, flags=_FUSE))
_binary([operator.truediv], _lanes, lambda b, x, y: b.fdiv(x, y))
_binary([operator.lt], _mask, lambda b, x, y: b.fcmp_ordered("<", x, y))
_binary([operator.gt], _mask, lambda b, x, y: b.fcmp_ordered(">", x, y))
_binary([operator.and_], _mask, lambda b, x, y: b.and_(x, y))
_unary(operator.neg, lambda b, x: b.fneg(x))
_unary(abs, _llvm("fabs"))


@intrinsic
def spread(typing_context: Any, x: Any) -> tuple:
    """A number in every lane."""
    return _lanes(x), _lowering(lambda b, x: x)


@intrinsic
def where(typing_context: Any, condition: Any, yes: Any, no: Any) -> tuple:
    return _lanes(_mask, yes, no), _lowering(lambda b, *values: b.select(*values))


@intrinsic
def minimum(typing_context: Any, x: Any, y: Any) -> tuple:
    """The smaller; x if either is NaN."""
    return _lanes(x, y), _lowering(lambda b, x, y: b.select(b.fcmp_ordered("<", y, x), y, x))


@intrinsic
def maximum(typing_context: Any, x: Any, y: Any) -> tuple:
    """The larger; x if either is NaN."""
    return _lanes(x, y), _lowering(lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))


@intrinsic
def sqrt(typing_context: Any, x: Any) -> tuple:
    return _lanes(_lanes), _lowering(_llvm("sqrt"))


@intrinsic
def any_lane(typing_context: Any, condition: Any) -> tuple:
    word = ir.IntType(WIDTH)
    return types.boolean(_mask), _lowering(lambda b, x: b.icmp_unsigned("!=", b.bitcast(x, word), word(0)))


@intrinsic
def shift_bits(typing_context: Any, x: Any, left: Any, right: Any) -> tuple:
    """Each float's 64 bits, shifted left and then right, read as a float again."""

    def emit(b: Any, x: Any, left: Any, right: Any) -> Any:
        moved = b.shl(b.bitcast(x, _INTEGERS), b.fptoui(left, _INTEGERS))
        return b.bitcast(b.lshr(moved, b.fptoui(right, _INTEGERS)), _FLOATS)

    return _lanes(_lanes, left, right), _lowering(emit)


@intrinsic
def or_bits(typing_context: Any, x: Any, y: Any) -> tuple:
    return _lanes(x, y), _lowering(lambda b, *xs: b.bitcast(b.or_(*(b.bitcast(x, _INTEGERS) for x in xs)), _FLOATS))


@intrinsic
def polynomial(typing_context: Any, x: Any, coefficients: Any) -> tuple:
    """A tuple of coefficients, lowest first. Even and odd powers are two chains, which the processor overlaps."""

    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        x, terms = values[0], [_widen(context, b, c, types.float64) for c in cgutils.unpack_tuple(b, values[1])]
        square = b.fmul(x, x)
        chains = [terms.pop(), terms.pop()]
        while terms:
            chains = [chains[1], b.fadd(b.fmul(chains[0], square, flags=_FUSE), terms.pop(), flags=_FUSE)]
        return b.fadd(b.fmul(chains[0], x, flags=_FUSE), chains[1], flags=_FUSE)

    return _lanes(_lanes, coefficients), generate


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), _FLOATS.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> tuple:
    """WIDTH values of a contiguous array, from a position in its flat form."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=8, typ=_FLOATS)

    return _lanes(array, types.intp), generate


@intrinsic
def deal_pairs(typing_context: Any, array: Any, start: Any, wanted: Any) -> tuple:
    """The next two values of an array for each lane that wants them, and the position after the last."""

    def generate(context: Any, b: Any, signature: Any, values: Any) -> Any:
        def pick(vector: Any, places: list[int]) -> Any:
            return b.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(places))(places))

        both, places = ir.VectorType(ir.DoubleType(), 2 * WIDTH), list(range(2 * WIDTH))
        twice = pick(values[2], [place // 2 for place in places])
        arguments = [b.bitcast(_pointer(context, b, signature, values), both.element.as_pointer()), twice, both(None)]
        kind = ir.FunctionType(both, [argument.type for argument in arguments])
        load = cgutils.get_or_insert_function(b.module, kind, f"llvm.masked.expandload.v{2 * WIDTH}f64")
        dealt, count = b.call(load, arguments), b.ctpop(b.bitcast(twice, ir.IntType(2 * WIDTH)))
        results = [pick(dealt, places[::2]), pick(dealt, places[1::2]), b.add(values[1], b.zext(count, values[1].type))]
        return context.make_tuple(b, signature.return_type, results)

    return Tuple([_lanes, _lanes, types.intp])(array, types.intp, _mask), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, x: Any) -> tuple:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, _lanes), generate
