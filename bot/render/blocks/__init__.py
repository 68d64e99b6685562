"""Builds Slack's Block Kit messages, forms and views.

Users' text goes only where Slack reads no markup: rich text, plain text and raw table cells.
"""
