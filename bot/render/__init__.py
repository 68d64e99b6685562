"""A result for people who do not read SQL: a preview, a chart, a spreadsheet."""
