"""Several numbers as one Numba value.

The engine's loops are too short for the compiler to vectorise them well by itself. These are
portable LLVM vectors: each processor runs them at its own width, with the same bits as a result.
Arithmetic operators work as on arrays, and a scalar operand takes the vector's element type.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from chains.compiled import CACHE_LINE

WIDTH, WIDE = 16, 64
Lanes: TypeAlias = Any

_INDEX = ir.IntType(32)


def padded(length: int, width: int = WIDTH) -> int:
    """The least whole number of vectors that holds `length` numbers, in numbers."""
    return -(-length // width) * width


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _operation(result: Callable[..., Any], *aliases: Any) -> Callable[[Any], Callable[..., Lanes]]:
    """Turn a function that emits LLVM code into one that kernels call; `result` gives its type."""

    def define(emit: Any) -> Callable[..., Lanes]:
        def name(*arguments: Any) -> Lanes:
            raise TypeError("vectors exist only in compiled code")

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(_Emitter(context, builder, signature, values))

        for target in aliases or (name,):
            type_callable(target)(lambda context: result)
            if aliases:
                for kinds in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
                    lower_builtin(target, *kinds)(lower)
            else:
                lower_builtin(target, types.VarArg(types.Any))(lower)
        return name

    return define


class _Emitter:
    """One call that is being compiled: its arguments, their types, and the code builder."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.kinds, self.result = signature.args, signature.return_type

    def vector(self, position: int, like: Any = None) -> Any:
        """An argument as a vector; a scalar is repeated in the type of `like` or of the result."""
        value, kind, like = self.values[position], self.kinds[position], like or self.result
        if isinstance(kind, _Vector):
            return value
        empty = ir.Constant(self.context.get_value_type(like), None)
        scalar = self.context.cast(self.builder, value, kind, like.dtype)
        first = self.builder.insert_element(empty, scalar, _INDEX(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, like.width)(None))

    def element(self, offset: Any) -> Any:
        """A pointer into the first argument, a contiguous array read as flat."""
        array = self.context.make_array(self.kinds[0])(self.context, self.builder, self.values[0])
        return self.builder.gep(array.data, [offset])

    def pointer(self, kind: Any) -> Any:
        offset = self.context.cast(self.builder, self.values[1], self.kinds[1], types.intp)
        return self.builder.bitcast(self.element(offset), self.context.get_value_type(kind).as_pointer())

    def math(self, name: str, *operands: Any) -> Any:
        kind = operands[0].type
        symbol = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        signature = ir.FunctionType(kind, [kind] * len(operands))
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, symbol), operands)


def _shared(*kinds: Any) -> Any:
    vectors = {kind for kind in kinds if isinstance(kind, _Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _instruction(dtype: Any, signed: str, unsigned: str, real: str) -> str:
    return real if isinstance(dtype, types.Float) else signed if getattr(dtype, "signed", 0) else unsigned


def _define_arithmetic(name: str, signed: str, unsigned: str, real: str) -> None:
    @_operation(lambda a, b: _shared(a, b), getattr(operator, name), getattr(operator, "i" + name.rstrip("_")))
    def emit(call: _Emitter) -> Any:
        instruction = _instruction(call.result.dtype, signed, unsigned, real)
        return getattr(call.builder, instruction)(call.vector(0), call.vector(1))


def _define_comparison(name: str, symbol: str) -> None:
    @_operation(lambda a, b: _shared(a, b) and _Vector(types.boolean, _shared(a, b).width), getattr(operator, name))
    def emit(call: _Emitter) -> Any:
        kind = _shared(*call.kinds)
        instruction = _instruction(kind.dtype, "icmp_signed", "icmp_unsigned", "fcmp_ordered")
        return getattr(call.builder, instruction)(symbol, call.vector(0, kind), call.vector(1, kind))


_define_arithmetic("add", "add", "add", "fadd")
_define_arithmetic("sub", "sub", "sub", "fsub")
_define_arithmetic("mul", "mul", "mul", "fmul")
_define_arithmetic("truediv", "", "", "fdiv")
_define_arithmetic("rshift", "ashr", "lshr", "")
_define_arithmetic("lshift", "shl", "shl", "")
_define_arithmetic("and_", "and_", "and_", "")
_define_arithmetic("or_", "or_", "or_", "")
_define_arithmetic("xor", "xor", "xor", "")
_define_comparison("lt", "<")
_define_comparison("eq", "==")
_define_comparison("ne", "!=")


def _load(call: _Emitter) -> Any:
    # This empty instruction keeps LLVM from unrolling the loop around it. Loops on vectors gain
    # nothing from that, and short ones lose time to its set-up.
    call.builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], True).attributes.add("convergent")
    return call.builder.load(call.pointer(call.result), align=1)


load = _operation(lambda array, offset: _Vector(array.dtype))(_load)
"""`load(array, offset)`: consecutive elements, from an offset into the flattened array."""
load_wide = _operation(lambda array, offset: _Vector(array.dtype, WIDE))(_load)
"""The same for WIDE elements, which fill a register with narrow integers or overlap long computations."""


@_operation(lambda array, offset, value: types.none if value.dtype == array.dtype else None)
def store(call: _Emitter) -> Any:
    """`store(array, offset, value)`: the inverse of `load`."""
    call.builder.store(call.values[2], call.pointer(call.kinds[2]), align=1)
    return call.context.get_dummy_value()


@_operation(lambda target, offset, source, start, count: types.none)
def copy_bytes(call: _Emitter) -> Any:
    """`copy_bytes(target, offset, source, start, count)`: between arrays of any types; all three numbers are bytes."""
    builder, kinds, values = call.builder, call.kinds, call.values
    data = [call.context.make_array(kinds[at])(call.context, builder, values[at]).data for at in (0, 2)]
    cgutils.raw_memcpy(
        builder,
        cgutils.pointer_add(builder, data[0], values[1]),
        cgutils.pointer_add(builder, data[1], values[3]),
        values[4],
        1,
    )
    return call.context.get_dummy_value()


def _prefetch(elements: int) -> Callable[..., None]:
    @_operation(lambda array, offset: types.none)
    def emit(call: _Emitter) -> Any:
        pointer = call.builder.bitcast(call.pointer(types.uint8), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(call.builder.module, signature, "llvm.prefetch.p0")
        for line in range(0, elements * call.kinds[0].dtype.bitwidth // 8, CACHE_LINE):
            call.builder.call(function, [call.builder.gep(pointer, [_INDEX(line)]), _INDEX(0), _INDEX(3), _INDEX(1)])
        return call.context.get_dummy_value()

    return emit


prefetch, prefetch_wide = _prefetch(1), _prefetch(WIDE)
"""`prefetch(array, offset)`: start fetching one element, or WIDE of them. Any offset is safe."""


@_operation(lambda array, offsets: _Vector(array.dtype, offsets.width))
def gather(call: _Emitter) -> Any:
    """`gather(array, offsets)`: one element for each offset into the flattened array."""
    vector = ir.Constant(call.context.get_value_type(call.result), None)
    for lane in map(_INDEX, range(call.result.width)):
        element = call.element(call.builder.extract_element(call.values[1], lane))
        vector = call.builder.insert_element(vector, call.builder.load(element), lane)
    return vector


@_operation(lambda array, offset, stride: _Vector(array.dtype))
def gather_evenly(call: _Emitter) -> Any:
    """`gather_evenly(array, offset, stride)`: elements that lie a stride apart."""
    vector, first = ir.Constant(call.context.get_value_type(call.result), None), call.pointer(call.kinds[0].dtype)
    stride = call.context.cast(call.builder, call.values[2], call.kinds[2], types.intp)
    for lane in range(WIDTH):
        element = call.builder.gep(first, [call.builder.mul(stride, stride.type(lane))])
        vector = call.builder.insert_element(vector, call.builder.load(element), _INDEX(lane))
    return vector


def _shuffle(lanes: list[int]) -> Callable[..., Lanes]:
    @_operation(lambda value: _Vector(value.dtype, len(lanes)))
    def emit(call: _Emitter) -> Any:
        return call.builder.shuffle_vector(call.values[0], call.values[0], ir.VectorType(_INDEX, len(lanes))(lanes))

    return emit


tile, stretch = _shuffle([lane % WIDTH for lane in range(WIDE)]), _shuffle([lane // WIDTH for lane in range(WIDE)])
"""`tile(value)` fills WIDE lanes with copies of a vector, and `stretch(value)` with a vector of each first lane."""
doubled = _shuffle([lane // 2 for lane in range(WIDTH)])
"""`doubled(value)`: each lane of the first half, twice."""


@_operation(lambda scalar: _Vector(types.unliteral(scalar)))
def repeat(call: _Emitter) -> Any:
    """`repeat(scalar)`: the same number in every lane."""
    return call.vector(0)


@_operation(lambda first: _Vector(types.unliteral(first)))
def count_from(call: _Emitter) -> Any:
    """`count_from(first)`: consecutive integers."""
    first = call.vector(0)
    return call.builder.add(first, ir.Constant(first.type, list(range(WIDTH))))


@_operation(lambda value, dtype: _Vector(dtype.dtype, value.width))
def convert(call: _Emitter) -> Any:
    """`convert(value, dtype)`: the same numbers in another type; floats never become integers."""
    old, new = call.kinds[0].dtype, call.result.dtype
    if old == new:
        return call.values[0]
    if isinstance(old, types.Float):
        instruction = "fpext" if new.bitwidth > old.bitwidth else "fptrunc"
    elif isinstance(new, types.Float):
        instruction = "sitofp" if old.signed else "uitofp"
    else:
        instruction = "trunc" if new.bitwidth < old.bitwidth else "sext" if old.signed else "zext"
    return getattr(call.builder, instruction)(call.values[0], call.context.get_value_type(call.result))


@_operation(lambda mask, a, b: _shared(a, b))
def where(call: _Emitter) -> Any:
    """`where(mask, a, b)`, as in NumPy."""
    return call.builder.select(call.values[0], call.vector(1), call.vector(2))


@_operation(lambda a, b, c: _shared(a, b, c))
def fma(call: _Emitter) -> Any:
    """`fma(a, b, c)`: a * b + c, rounded once."""
    return call.math("fma", call.vector(0), call.vector(1), call.vector(2))


@_operation(lambda value: value)
def sqrt(call: _Emitter) -> Any:
    """`sqrt(value)`, correctly rounded."""
    return call.math("sqrt", call.values[0])


def _fold(call: _Emitter, combine: Callable[[Any, Any], Any]) -> Any:
    builder, vector, width = call.builder, call.values[0], call.kinds[0].width
    while width := width // 2:
        halves = (ir.VectorType(_INDEX, width)(list(range(at, at + width))) for at in (0, width))
        vector = combine(*[builder.shuffle_vector(vector, vector, half) for half in halves])
    return builder.extract_element(vector, _INDEX(0))


@_operation(lambda value: value.dtype)
def total(call: _Emitter) -> Any:
    """`total(value)`: the sum of the lanes, in a fixed order."""
    return _fold(call, getattr(call.builder, _instruction(call.result, "add", "add", "fadd")))


@_operation(lambda value: value.dtype)
def least(call: _Emitter) -> Any:
    """`least(value)`: the smallest of the lanes, which are floats."""
    return _fold(call, lambda a, b: call.builder.select(call.builder.fcmp_ordered("<", a, b), a, b))


def _same_bits(call: _Emitter) -> Any:
    return call.builder.bitcast(call.values[0], call.context.get_value_type(call.result))


reinterpret = _operation(lambda value, dtype: _Vector(dtype.dtype, value.width))(_same_bits)
"""`reinterpret(value, dtype)`: the same bits in another type of the same width."""

unpack = _operation(lambda word: _Vector(types.boolean, word.bitwidth))(_same_bits)
"""`unpack(word)`: an integer's bits as a mask, lowest first."""

pack = _operation(lambda mask: types.Integer.from_bitwidth(mask.width, signed=False))(_same_bits)
"""`pack(mask)`: the inverse of `unpack`."""


@_operation(lambda condition: types.boolean)
def rarely(call: _Emitter) -> Any:
    """`rarely(condition)`: the same boolean. The other branch gets the registers and the straight path."""
    bit = ir.IntType(1)
    expect = cgutils.get_or_insert_function(call.builder.module, ir.FunctionType(bit, [bit, bit]), "llvm.expect.i1")
    return call.builder.call(expect, [call.values[0], bit(0)])


def polynomial(coefficients: Sequence[float]) -> Callable[[Lanes], Lanes]:
    """A polynomial on vectors, constant term first, by Horner's rule."""

    @_operation(lambda value: value)
    def evaluate(call: _Emitter) -> Any:
        value = call.values[0]
        terms = [ir.Constant(value.type, [coefficient] * call.result.width) for coefficient in coefficients]
        return functools.reduce(lambda high, low: call.math("fma", high, value, low), reversed(terms))

    return evaluate
