"""The HTTP and WebSocket faces. They translate, and hold no rules.

`steel` is Steel's API, `admin` manages accounts, and `links` are the addresses that carry their own
secret. The modules beside them are what every route shares: keys, bodies, errors and public URLs.
"""
