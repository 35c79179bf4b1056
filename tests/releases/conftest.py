from tests.recordings.conftest import stock_player, viewer, window

__all__ = ["stock_player", "viewer", "window"]
