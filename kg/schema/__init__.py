"""Tables, joins and issues as plain records, and resolving names against them."""
