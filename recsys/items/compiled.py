"""The kernel as machine code, cached on disk. Importing numba is slow, so only a large job comes here."""

from numba import njit

from recsys.items import kernel

best_products = njit(cache=True, nogil=True)(kernel.best_products)
