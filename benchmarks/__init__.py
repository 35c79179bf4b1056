"""Speed, as ratios to a baseline that is interleaved in the same run. See docs/performance.md."""
