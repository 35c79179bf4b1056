"""An agent that carries out a task in plain words."""
