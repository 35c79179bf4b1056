"""`tabyard skill`: prints the skill file that teaches an agent the tools."""

from importlib.resources import files

from tabyard.cli.groups import new_command

app = new_command("skill")


@app.command()
def skill() -> None:
    """Print the skill file that teaches an agent the tools.

    Save it as tabyard-browser/SKILL.md in the agent's skills folder.
    """
    print((files("tabyard") / "skills/tabyard-browser/SKILL.md").read_text("utf-8"), end="")
