"""Spelling out the mathematical symbols that an output's encoding lacks, as Windows' cp1252 lacks τ and ≤."""

import codecs
import sys
import unicodedata

SPELL_OUT = "mcmc-barriers-spell-out"
"""The name of an error handler, for `str.encode` and for streams."""

_SPELLINGS = {
    "≤": "<=", "≥": ">=", "≈": "~", "≠": "!=", "±": "+/-", "−": "-", "–": "-", "·": "*", "×": "x", "⊗": "(x)",
    "→": "->", "′": "'", "∞": "inf", "√": "sqrt", "λ": "lambda", "Λ": "Lambda", "Σ": "sum",
}  # fmt: skip


def _spelling(character: str) -> str:
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    words = unicodedata.name(character, "").split()
    if words[:1] == ["GREEK"] and len(words) == 4:
        return words[-1].title() if character.isupper() else words[-1].lower()
    plain = unicodedata.normalize("NFKC", character)
    if plain.isascii():
        return "^" + plain if "SUPERSCRIPT" in words else plain
    # Two names of a user's must not come to look alike.
    return character.encode("ascii", "backslashreplace").decode()


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    # A run of superscripts is one exponent.
    head, caret, tail = "".join(map(_spelling, error.object[error.start : error.end])).partition("^")
    return head + caret + tail.replace("^", ""), error.end


codecs.register_error(SPELL_OUT, _spell_out)


def printable(text: str) -> str:
    """The text as standard output can take it."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, SPELL_OUT).decode(encoding)
