"""Names for the array types that cross this package's boundary."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Numbers = NDArray[Any]  # counts, which a caller may hold as integers or as floats
