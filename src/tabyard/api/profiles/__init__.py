"""The /v1/profiles API, which serves site profiles and browser profiles as one collection."""
