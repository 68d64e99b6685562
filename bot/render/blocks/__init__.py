"""Block Kit. Users' text goes only where Slack reads no markup: rich text, plain text and raw cells."""
