"""report.html."""

from fnc.base.templating import render
from fnc.base.text import Lines
from fnc.report.summary import Build


def report_page(build: Build) -> str:
    """The whole of report.html, which needs no other file.

    Args:
        build: A result of `fnc.build`.
    """
    import matplotlib  # slow to import, and only a build needs it

    from fnc.plots.canvas import shortened
    from fnc.report.sections import sections
    from fnc.report.tables import bounded

    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # the user's own style must not change the page
        found = sections(build)
    findings = build.findings + (build.simulation.findings if build.simulation else ())
    return render(
        "report/report.html.j2",
        name=shortened(build.library.name, 80),
        build=build,
        result=build.verification,
        lines=[(label, shortened(text, 600)) for label, text in _verdict(build)],
        findings=bounded("", (), ([text] for text in findings)),
        parts=found,
    )


def _verdict(build: Build) -> Lines:
    """What the terminal says, verification first. The loop's columns have tables of their own."""
    loop = build.simulation.lines() if build.simulation else []
    headlines = [(label, text) for label, text in loop if label[:1].isupper()]
    return [*build.verification.figures(), *headlines, *build.model_lines()]
