"""The conversation layer: what people say or press goes in, and Block Kit comes out through a `Transport`."""
