"""`askwell chat`: the same conversation layer under a page on loopback."""
