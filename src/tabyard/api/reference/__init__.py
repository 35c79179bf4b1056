"""The API's description of itself: an OpenAPI document, and a page drawn from it that works offline."""
