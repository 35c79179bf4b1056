"""The commands that give an agent, or a script, the look-and-act tools with no set-up."""
