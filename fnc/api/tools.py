"""The targets, and the tools that they need."""

from fnc.verification.toolchain import Target, ToolStatus, all_targets, survey_tools


def targets() -> list[Target]:
    """The cores and boards that come with fnc."""
    return all_targets()


def doctor() -> list[ToolStatus]:
    """Which tools are present, and how to get the rest."""
    return survey_tools()
