"""Runs sessions on a user's own account with a hosted provider.

An *adapter* knows one provider's few HTTP calls. A *provider session* is the record of one browser that was
asked for, kept until the provider has confirmed its end. The *host* puts these behind the host protocol.
"""
