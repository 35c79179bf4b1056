"""The agent tools over REST, in the shapes that CrawlForge's clients expect."""
