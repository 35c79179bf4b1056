"""Stores videos as sealed segments of H.264, and serves them as an MP4 or an HLS playlist."""
