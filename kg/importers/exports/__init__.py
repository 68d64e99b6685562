"""The file that `askwell export` writes, and the edits that people make to it."""
