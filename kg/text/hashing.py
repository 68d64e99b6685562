"""Stable digests for cache keys and ids."""

import hashlib


def digest(*parts: object) -> str:
    """Hash the `repr` of the arguments. Exports and caches store the result, so it must never change."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()
