"""The conversation layer: what people say or press goes in, and Block Kit comes out through a `Transport`.

A transport hands events to the `Dispatcher`, which queues a job. One of the `Workers` claims it, `ReplyBuilder` turns
it into posts, and `Delivery` sends those exactly once.
"""
