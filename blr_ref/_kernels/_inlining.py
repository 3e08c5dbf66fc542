"""Teach Numba to call a formula by inlining it. This is the only module that uses its internals.

`numba.extending.register_jitable` would do the same job, but it optimises and assembles each
function on its own, and again inside every caller. Here a formula is only translated, and the
whole kernel is optimised once: that shortens the wait, and lets loops vectorise across calls.
Since internals may change, setup.cfg admits only the Numba releases that this is tested on.
"""

import functools
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba.core import codegen, compiler, cpu_options, types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, typeof_impl

from .products import dgemm

# Numba's bridge to SciPy's BLAS, without the checks that np.dot compiles around it.
_CHAR, _INT, _POINTER = types.char, types.intp, types.CPointer(types.float64)
_GEMM = types.intc(
    *[_CHAR] * 3, *[_INT] * 3, _POINTER, *[_POINTER, _INT] * 2, _POINTER, _POINTER, _INT
)
_gemm = types.ExternalFunction("numba_xxgemm", _GEMM)
infer_global(dgemm, _gemm)


class _Untouched(codegen.JITCodeLibrary):
    """Code that is kept as it was translated, to be linked into a kernel."""

    independent = False

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            _hint_loops(module, function.blocks, self.independent)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _hint_loops(module: Any, blocks: list[Any], independent: bool) -> None:
    """Ask for one masked loop, two vectors a turn, in place of each innermost loop.

    LLVM's default suits long loops: it takes 32 elements a turn and the rest one by one, which
    leaves a model with 31 parameters with no vector instruction at all. It also tests, before
    each loop, whether its arrays overlap, unless told that the turns are `independent`.
    """
    blocks, last_end = sorted(blocks, key=_offset), -1
    for block in blocks:
        jump, end = block.terminator, _offset(block)
        targets = jump.operands[-2:] if jump.opname == "br" else []
        starts = [_offset(b) for b in targets if b.name[1:].isdigit() and _offset(b) <= end]
        if not starts:
            continue
        hints = [
            module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(2)]),
            module.add_metadata(["llvm.loop.vectorize.predicate.enable", ir.IntType(1)(1)]),
            module.add_metadata(["llvm.loop.unroll.disable"]),
        ]
        if independent and starts[0] > last_end:
            group = _Distinct(module, [], name=str(len(module.metadata)))
            hints.append(module.add_metadata(["llvm.loop.parallel_accesses", group]))
            for inside in (b for b in blocks if starts[0] <= _offset(b) <= end):
                for instruction in inside.instructions:
                    if instruction.opname in ("load", "store", "call"):
                        instruction.set_metadata("llvm.access.group", group)
        loop = ir.MDValue(module, hints, name=str(len(module.metadata)))
        loop.operands = (loop, *hints)  # LLVM names a loop by a node that refers to itself.
        jump.set_metadata("llvm.loop", loop)
        last_end = end


def _offset(block: Any) -> int:
    """Where a block lies in the bytecode. Numba names it B44, say, or B44.if if it is a part."""
    name = block.name.partition(".")[0]
    return int(name[1:]) if name[1:].isdigit() else -1


class _Distinct(ir.MDValue):
    """A node that LLVM does not merge with its equals."""

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)

    __eq__, __hash__ = object.__eq__, object.__hash__


def register(
    function: Any, body: Any, *, reorder: bool, allocates: bool, independent: bool
) -> None:
    """Make a call of `function` inside a kernel run `body`."""
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline, flags.nrt, flags.error_model = True, allocates, "numpy"
    # Neither of these assumes finite values, so NaN and infinity propagate as they do in NumPy.
    flags.fastmath = cpu_options.FastMathOptions(
        {"contract", "reassoc"} if reorder else {"contract"}
    )

    @functools.cache
    def translate(arguments: tuple[Any, ...]) -> Any:
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _Untouched(target.codegen(), body.__name__)
        library.independent = independent
        return compiler.compile_extra(typing, target, body, arguments, None, flags, {}, library)

    class Call(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            arguments = tuple(map(types.unliteral, arguments))
            return signature(translate(arguments).signature.return_type, *arguments)

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        if isinstance(call.return_type, types.Array) and not context.enable_nrt:
            raise TypeError(f"mark the caller of {body.__name__} as @allocating, or it would leak")
        # LLVM otherwise uses only half the width of AVX-512 registers.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        result = translate(call.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, result.signature, values)

    infer_global(function, types.Function(Call))
    lower_builtin(function, types.VarArg(types.Any))(lower)


class _Constant:
    """A formula inside a tuple, where Numba cannot type a bare function."""

    def __init__(self, function: FunctionType) -> None:
        self.function = function


@typeof_impl.register(_Constant)
def _typeof_constant(value: _Constant, context: Any) -> Any:
    return cpu_target.typing_context.resolve_value_type(value.function)


def as_constant(value: Any) -> Any:
    """Wrap the formulas in nested (named) tuples so that a kernel can close over them."""
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(as_constant, value))
    return _Constant(value) if isinstance(value, FunctionType) else value
