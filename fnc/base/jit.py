"""How kernels are compiled.

They are cached on disk, release the interpreter's lock so that threads can share them, and divide
by zero as numpy does, which spares each division a test.
"""

from functools import partial
from typing import Any

from numba import njit

kernel: Any = partial(njit, cache=True, nogil=True, error_model="numpy")

# For steps that allocate nothing: counting references to their arrays would cost most of a step.
inlined: Any = partial(kernel, forceinline=True, _nrt=False)
