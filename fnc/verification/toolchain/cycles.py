"""The most cycles that a Thumb instruction takes on a Cortex-M0, M3 or M4, with no wait states.

The figures are the worst of Arm's instruction tables, for aligned data and a one-cycle multiplier.
Every branch counts as taken, and no load overlaps another.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Ints

TIMED_MODELS = ("cortex_m0", "cortex_m3", "cortex_m4")
_REFILL = 3  # of the pipeline, after a jump
_ACCESS = 3  # two, and one more if the address was only just computed
_LIST = 2  # the same, before one for each register


class _Encoding(NamedTuple):
    """Over 32 bits, with the first halfword at the top."""

    mask: int
    value: int
    cycles: int
    registers: int = 0  # the bits that list registers, which take a cycle each


# The last that matches holds.
_ENCODINGS = (
    _Encoding(0, 0, 1),
    _Encoding(0xFD87_0000, 0x4487_0000, 1 + _REFILL),  # ADD and MOV to PC
    _Encoding(0xFF00_0000, 0x4700_0000, 1 + _REFILL),  # BX, BLX
    _Encoding(0xF800_0000, 0x4800_0000, _ACCESS),  # LDR of a literal
    _Encoding(0xF000_0000, 0x5000_0000, _ACCESS),  # loads and stores, by a register
    _Encoding(0xE000_0000, 0x6000_0000, _ACCESS),  # of words and bytes
    _Encoding(0xE000_0000, 0x8000_0000, _ACCESS),  # of halfwords, and on the stack
    _Encoding(0xF500_0000, 0xB100_0000, 1 + _REFILL),  # CBZ, CBNZ
    _Encoding(0xF600_0000, 0xB400_0000, _LIST, 0x01FF_0000),  # PUSH, POP
    _Encoding(0xFF00_0000, 0xBD00_0000, _LIST + _REFILL, 0x01FF_0000),  # POP with PC
    _Encoding(0xF000_0000, 0xC000_0000, _LIST, 0x00FF_0000),  # LDM, STM
    _Encoding(0xF000_0000, 0xD000_0000, 1 + _REFILL),  # conditional B
    _Encoding(0xF800_0000, 0xE000_0000, 1 + _REFILL),  # B
    _Encoding(0xF800_0000, 0xE800_0000, 2),  # 32 bits wide: one may wait for its second half
    _Encoding(0xF000_0000, 0xF000_0000, 2),  # the same, and MLA
    _Encoding(0xFE40_0000, 0xE800_0000, _LIST, 0xFFFF),  # LDM, STM
    _Encoding(0xFE40_8000, 0xE800_8000, _LIST + _REFILL, 0xFFFF),  # LDM with PC
    _Encoding(0xFE40_0000, 0xE840_0000, _ACCESS + 1),  # LDRD, STRD
    _Encoding(0xFFF0_FFE0, 0xE8D0_F000, _ACCESS + _REFILL),  # TBB, TBH
    _Encoding(0xEC00_0000, 0xEC00_0000, _LIST + 32),  # floating point, at worst a whole list
    _Encoding(0xF800_8000, 0xF000_8000, 1 + _REFILL),  # B, BL
    _Encoding(0xFE00_0000, 0xF800_0000, _ACCESS),  # loads and stores
    _Encoding(0xFE00_F000, 0xF800_F000, _ACCESS + _REFILL),  # LDR to PC
    _Encoding(0xFF80_0000, 0xFB80_0000, 7),  # long multiplies
    _Encoding(0xFFD0_0000, 0xFB90_0000, 12),  # SDIV, UDIV
)


def most_thumb_cycles(halfwords: NDArray[np.uint16]) -> Ints:
    """For the instruction that would start at each halfword."""
    words = halfwords.astype(np.uint32) << 16 | np.roll(halfwords, -1)
    cycles = np.zeros(len(words), np.int64)
    for encoding in _ENCODINGS:
        found = words & np.uint32(encoding.mask) == encoding.value
        listed = np.unpackbits((words[found] & np.uint32(encoding.registers)).view(np.uint8))
        cycles[found] = encoding.cycles + listed.reshape(-1, 32).sum(axis=1)
    return cycles
