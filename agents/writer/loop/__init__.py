"""Step 3: a short tool loop in which the model runs queries, sees their results, and words the answer."""
