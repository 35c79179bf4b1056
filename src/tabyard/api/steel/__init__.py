"""Steel's API, as its SDKs speak it."""
