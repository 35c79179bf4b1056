"""What sessions showed, kept for replay."""
