"""The HTTP and WebSocket APIs, which translate requests into calls on the services.

`steel` is Steel's API, `admin` manages accounts, and `links` are the addresses that carry their own
secret. The modules beside them are what every route shares: keys, bodies, errors and public URLs.
"""
