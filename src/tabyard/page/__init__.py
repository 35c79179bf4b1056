"""Looking at pages and acting on them, over any CDP connection.

`Tabs` follows a browser's targets. Everything else here takes a `Tab`, or the `Tabs` themselves.
Page content is untrusted throughout.
"""
