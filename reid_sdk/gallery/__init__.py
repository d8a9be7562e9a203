"""Where embeddings are kept and searched."""

from reid_sdk.gallery.gallery import Gallery
from reid_sdk.gallery.records import Entry, Erasure, Filter, Match, NewEntry, Person, Source

__all__ = ["Entry", "Erasure", "Filter", "Gallery", "Match", "NewEntry", "Person", "Source"]
