"""Sixteen float32 values as one numba value, so that kernels treat a block of labels per instruction.

LLVM maps the type onto whatever vector registers the processor has. No operation is fused or reordered,
so every processor gives the same bits.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from isoup.learners.compiling import subroutine

LANES = 16
BLOCK = ("f4", LANES)  # as the field of a record

intrinsic: Callable[[Any], Any] = extending.intrinsic

Lanes = Any  # exists only in compiled code

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)


class _Vector(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Conversion | None:
        return Conversion.safe if self == _lanes and isinstance(other, types.Number) else None


_lanes, _mask = _Vector("lanes"), _Vector("lane mask")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _lanes else _BITS)


def _repeat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return builder.shuffle_vector(single, single, _INTS(None))


@lower_cast(types.Number, _Vector)
def _broadcast(context: Any, builder: Any, source: Any, _: Any, value: Any) -> Any:
    return _repeat(builder, context.cast(builder, value, source, types.float32))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _define(function: Callable[..., Any], result: _Vector, emit: Callable[..., Any]) -> None:
    """Let the binary `function` take lanes, or lanes and a number."""

    def typer(left: Any, right: Any) -> Any:
        return result(_lanes, _lanes) if _lanes in (left, right) else None

    type_callable(function)(lambda context: typer)
    lower_builtin(function, _Vector, _Vector)(lambda context, builder, _, values: emit(builder, *values))


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), _lanes, getattr(ir.IRBuilder, _emit))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "eq": "=="}.items():
    _define(getattr(operator, _name), _mask, lambda build, a, b, sign=_sign: build.fcmp_ordered(sign, a, b))


def _operation(signature: Any, emit: Callable[..., Any]) -> Any:
    """A function of one or of two arguments, given as the instructions that `emit` builds."""
    typed = signature, lambda context, builder, _, values: emit(builder, *values)
    return intrinsic((lambda _, a: typed) if len(signature.args) == 1 else (lambda _, a, b: typed))


def _pick(sign: str, builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(sign, first, second), first, second)


def _reduce(combine: Callable[..., Any], builder: Any, value: Any) -> Any:
    for distance in (8, 4, 2, 1):
        partners = _INTS([lane ^ distance for lane in range(LANES)])
        value = combine(builder, value, builder.shuffle_vector(value, value, partners))
    return builder.extract_element(value, _INT(0))


fill = _operation(_lanes(_lanes), lambda builder, value: value)
total = _operation(types.float32(_lanes), partial(_reduce, ir.IRBuilder.fadd))
largest = _operation(types.float32(_lanes), partial(_reduce, partial(_pick, ">")))
lane = _operation(types.float32(_lanes, types.int32), ir.IRBuilder.extract_element)
sqrt = _operation(_lanes(_lanes), lambda builder, x: _call(builder, "llvm.sqrt.v16f32", _FLOATS, x))
absolute = _operation(_lanes(_lanes), lambda builder, x: _call(builder, "llvm.fabs.v16f32", _FLOATS, x))
maximum = _operation(_lanes(_lanes, _lanes), partial(_pick, ">"))  # the second, if either is NaN
minimum = _operation(_lanes(_lanes, _lanes), partial(_pick, "<"))
_floor = _operation(_lanes(_lanes), lambda builder, x: _call(builder, "llvm.floor.v16f32", _FLOATS, x))
_bits = _operation(_lanes(_lanes), lambda builder, x: builder.sitofp(builder.bitcast(x, _INTS), _FLOATS))
_from_bits = _operation(_lanes(_lanes), lambda builder, x: builder.bitcast(builder.fptosi(x, _INTS), _FLOATS))


@intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    return _lanes(_mask, _lanes, _lanes), lambda context, builder, _, values: builder.select(*values)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any = None) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(data if start is None else builder.gep(data, [start]), vector.as_pointer()), vector


@intrinsic
def load(_: Any, field: Any) -> Any:
    """The lanes in a BLOCK field, or in one of sixteen signed integers."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address, vector = _address(context, builder, field, values[0])
        value = builder.load(address, align=1, typ=vector)
        return value if vector == _FLOATS else builder.sitofp(value, _FLOATS)

    return _lanes(field), emit


@intrinsic
def store(_: Any, field: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[1], _address(context, builder, field, values[0])[0], align=1)

    return types.void(field, _lanes), emit


def _clipped_block(context: Any, builder: Any, kind: Any, row: Any, block: Any) -> tuple[Any, Any, Any]:
    """The address, alignment and mask of a block of a row, for a masked access."""
    start = builder.mul(block, block.type(LANES))
    left = builder.trunc(builder.sub(context.make_array(kind)(context, builder, row).nitems, start), _INT)
    inside = builder.icmp_signed("<", _INTS(list(range(LANES))), _repeat(builder, left))
    return _address(context, builder, kind, row, start)[0], _INT(4), inside


@intrinsic
def read_block(_: Any, row: Any, block: Any) -> Any:
    """A block of a contiguous float32 row of any length; NaN past its end."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        access = _clipped_block(context, builder, row, *values)
        return _call(builder, "llvm.masked.load.v16f32.p0", _FLOATS, *access, _FLOATS([np.nan] * LANES))

    return _lanes(row, types.intp), emit


@intrinsic
def write_block(_: Any, row: Any, block: Any, value: Any) -> Any:
    """The inverse of `read_block`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        access = _clipped_block(context, builder, row, *values[:2])
        _call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), values[2], *access)

    return types.void(row, types.intp, _lanes), emit


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> tuple[Any, Any]:
    """The address and the size of a row of a contiguous table."""
    table = context.make_array(kind)(context, builder, array)
    stride, none = builder.extract_value(table.strides, 0), table.nitems.type(0)
    stride = builder.select(builder.icmp_signed(">", table.nitems, none), stride, none)  # numpy's is never 0
    return cgutils.pointer_add(builder, table.data, builder.mul(stride, row), cgutils.voidptr_t), stride


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start to load the first lines of a row of a table, so that waits for memory overlap."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start, stride = _row(context, builder, array, *values)
        for line in range(1 if array.ndim == 1 else 4):
            offset = builder.select(
                builder.icmp_signed(">", stride, stride.type(64 * line)), _INT(64 * line), _INT(0)
            )
            address = builder.gep(start, [offset])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.intp), emit


@intrinsic
def copy_row(_: Any, array: Any, to: Any, source: Any) -> Any:
    """`array[to] = array[source]`, with no check for overlap, which would allocate."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        rows = [_row(context, builder, array, values[0], row) for row in values[1:]]
        cgutils.raw_memmove(builder, rows[0][0], rows[1][0], rows[0][1], 1)

    return types.void(array, types.intp, types.intp), emit


@subroutine
def add(field: Any, value: Lanes) -> None:
    store(field, load(field) + value)


@subroutine
def clip(value: Lanes, low: float, high: float) -> Lanes:
    """NaN becomes `low`."""
    return minimum(maximum(value, low), high)


_LN2 = float(np.log(2))
_OCTAVE, _EXPONENT_BIAS = 2.0**23, 127.0  # of float32's bits, read as an integer


@subroutine
def exp(x: Lanes) -> Lanes:
    """To six digits, for x within ±60; flat beyond."""
    x = clip(x, -60.0, 60.0)
    octave = _floor(x * (1 / _LN2) + 0.5)
    rest = x - octave * _LN2
    series = 1.0 + rest * (1.0 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24 + rest * (1 / 120)))))
    return series * _from_bits((octave + _EXPONENT_BIAS) * _OCTAVE)


@subroutine
def log(x: Lanes) -> Lanes:
    """To six digits, for x within 1e±30; flat beyond."""
    x = clip(x, 1e-30, 1e30)
    octave = _floor(_bits(x) * (1 / _OCTAVE) + (0.5 - _EXPONENT_BIAS))
    near_one = x * _from_bits((_EXPONENT_BIAS - octave) * _OCTAVE)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    square = ratio * ratio
    return octave * _LN2 + ratio * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@subroutine
def rough_log(x: Lanes) -> Lanes:
    """Of a positive number, to within 0.03, in a tenth of the time."""
    return _bits(x) * (_LN2 / _OCTAVE) + (0.03 - _EXPONENT_BIAS * _LN2)


@subroutine
def sigmoid(x: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(0.0 - x))


@subroutine
def logit(p: Lanes) -> Lanes:
    return log(p / (1.0 - p))
