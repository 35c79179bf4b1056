"""How much of what real pages show reaches their Markdown, and how much else does."""
