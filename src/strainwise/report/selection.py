"""The page of `sensor select --report`."""

from strainwise.plumbing.files import PathLike
from strainwise.report.page import Section, write_page
from strainwise.study import Selection

_ADVICE = (
    "All scores are on the same validation data, so the best of many sets is partly the luckiest. Before you "
    "remove a sensor, evaluate the chosen set on a recording of the loads that it will meet."
)


def write_selection_report(path: PathLike, selection: Selection) -> None:
    """Write one offline page about the `selection` to `path`.

    >>> write_selection_report("inputs.html", selection)
    """
    can_go = [f"These can go: {', '.join(selection.can_go)}."] * bool(selection.can_go)
    sections = [
        Section("Result", [selection.headline(), *can_go, selection.plot(), _ADVICE]),
        Section("All sets", [selection.as_table()]),
    ]
    outputs = ", ".join(spec.name for spec in selection.model.outputs)
    write_page(path, f"Inputs for {outputs}", sections, (), provenance=selection.provenance)
