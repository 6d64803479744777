"""The kernel as machine code, cached on disk. Importing numba is slow, so only a large job comes here."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import njit, types
from numba.core.cgutils import int32_t, voidptr_t
from numba.extending import intrinsic, overload

from recsys.items import kernel


def _llvm_prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        function = builder.module.declare_intrinsic("llvm.prefetch", [voidptr_t], shape)
        # llvm.prefetch's flags: for reading (0), into every level of cache (3), data and not code (1).
        builder.call(function, [address, int32_t(0), int32_t(3), int32_t(1)])

    return types.void(array, index), emit


_prefetch: Any = intrinsic(_llvm_prefetch)
overload(kernel.prefetch, strict=False)(lambda array, index: lambda array, index: _prefetch(array, index))

best_products = njit(cache=True, nogil=True)(kernel.best_products)
