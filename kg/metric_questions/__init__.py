"""The fast path from a question to a request. It gives up unless every meaningful word is accounted for."""
