"""Users' names: comparing them, and making C identifiers of them."""

import re
import unicodedata
from collections.abc import Container, Iterable

from anyascii import anyascii

# Keywords of C and C++, and lower-case macros that common toolchains and Arduino.h define.
_RESERVED_WORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept
    const const_cast consteval constexpr constinit continue co_await co_return co_yield decltype
    default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq
    private protected public register reinterpret_cast requires restrict return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true try typedef
    typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq
    abs assert complex errno i386 imaginary linux main max min noreturn stderr stdin stdout unix
"""
RESERVED = frozenset(_RESERVED_WORDS.split())
LONGEST = 24  # leaves room for a suffix within the 31 characters that C99 promises to tell apart

_LONE_GREEK = re.compile(r"(?<![Ͱ-Ͽ])[Α-ΡΣ-Ωα-ω](?![Ͱ-Ͽ])")
_WORD_START = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_TYPE_NAME = re.compile(r"(u?int\w*|size|ptrdiff|w?char\d*)_t")


def identifier(name: str, fallback: str = "signal") -> str:
    """A lower-case identifier that reads like `name`: ΔU gives delta_u."""
    spelled = _LONE_GREEK.sub(lambda greek: f" {unicodedata.name(greek[0]).split()[-1]} ", name)
    words = re.findall(r"[a-z0-9]+", _WORD_START.sub(" ", anyascii(spelled)).lower())
    text = "_".join(words) or fallback
    if text[0].isdigit():
        text = f"{fallback}_{text}"
    text = text[:LONGEST].rstrip("_")
    return f"{text}_{fallback}" if text in RESERVED or _TYPE_NAME.fullmatch(text) else text


def unused(name: str, taken: Container[str]) -> str:
    """`name`, numbered if it is taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def identifiers(names: Iterable[str], fallback: str = "signal") -> list[str]:
    """One distinct identifier for each name, even where names repeat."""
    chosen: dict[str, None] = {}
    for name in names:
        chosen[unused(identifier(name, fallback), chosen)] = None
    return list(chosen)


def folded(name: str) -> str:
    """The same for names that differ only in case, width, or how an accent is composed."""
    return unicodedata.normalize("NFKC", name).casefold()
