"""Stable digests for cache keys and ids."""

import hashlib


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()
