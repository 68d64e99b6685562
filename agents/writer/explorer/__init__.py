"""Step 4: hypotheses about the data are verified in it before SQL is written, after APEX-SQL (arXiv:2602.16720)."""
