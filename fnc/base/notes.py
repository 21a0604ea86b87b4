"""Notes and findings go to this logger. With no handler set, Python prints them on stderr."""

import logging
from collections.abc import Iterable

logger = logging.getLogger("fnc")


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        logger.warning("%s", note)
