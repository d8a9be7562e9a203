"""Names and cameras, spelt one way however they were typed or pasted."""

from __future__ import annotations

import unicodedata

# No-break spaces, and marks that only steer line breaks. Joiners stay: some scripts need them.
_UNSEEN = str.maketrans("\u00a0\u2007\u202f", "   ", "\u00ad\u200b\u2060\ufeff")


def tidy(label: str) -> str:
    """Labels that look the same become the same. Case counts."""
    return unicodedata.normalize("NFC", label.translate(_UNSEEN).strip())
