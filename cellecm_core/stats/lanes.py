"""Sixteen float32 values that a numba kernel keeps in registers.

The networks have about that many features per node. Compilers vectorise so short a loop badly or
not at all, so the kernels name the vectors, and LLVM maps them onto whatever the processor has.
Arrays are C-contiguous (row, column) tables, and nothing is checked against their bounds.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

_INDEX = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class Lanes(types.Type):
    """Takes +, - and * with its like, and with a number."""


_LANES = Lanes("Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


def _is_table(array: Any) -> bool:
    return (array.dtype, array.ndim, array.layout) == (types.float32, 2, "C")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the element that the first three arguments name: table, row and column."""
    table = context.make_array(signature.args[0])(context, builder, arguments[0])
    place = [context.cast(builder, arguments[n], signature.args[n], types.intp) for n in (1, 2)]
    element = cgutils.get_item_pointer(context, builder, signature.args[0], table, place)
    return builder.bitcast(element, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, table: Any, row: Any, column: Any) -> Any:
    """`table[row, column : column + LANES]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_LANES(table, row, column), generate) if _is_table(table) else None


@intrinsic
def store(_: Any, table: Any, row: Any, column: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return (types.none(table, row, column, lanes), generate) if _is_table(table) else None


@intrinsic
def add_to(_: Any, table: Any, row: Any, column: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        added = builder.fadd(builder.load(address, align=4), arguments[3], flags=["contract"])
        builder.store(added, address, align=4)

    return (types.none(table, row, column, lanes), generate) if _is_table(table) else None


@intrinsic
def zeros(_: Any) -> Any:
    return _LANES(), lambda *_: _VECTOR(None)


@intrinsic
def where_positive(_: Any, test: Any, lanes: Any) -> Any:
    """`lanes`, with 0 where `test` is not positive: ReLU, and its gradient."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = _VECTOR(None)
        return builder.select(builder.fcmp_ordered(">", arguments[0], zero), arguments[1], zero)

    return _LANES(test, lanes), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own, count = arguments[0], LANES
        while count := count // 2:
            halves = (ir.VectorType(_INDEX, count)([*range(n, n + count)]) for n in (0, count))
            own = builder.fadd(*(builder.shuffle_vector(own, own, half) for half in halves))
        return builder.extract_element(own, _INDEX(0))

    return types.float32(lanes), generate


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A number fills every lane."""
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _define(instruction: str, *operators: Any) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        given = zip(arguments, signature.args, strict=True)
        operands = [_vector(context, builder, *one) for one in given]
        return getattr(builder, instruction)(*operands, flags=["contract"])

    for one in operators:
        type_callable(one)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
        for kinds in (Lanes, Lanes), (types.Number, Lanes), (Lanes, types.Number):
            lower_builtin(one, *kinds)(generate)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul)
