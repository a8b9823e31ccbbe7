"""The page that ends a study."""

from collections.abc import Iterable

from strainwise.plumbing.files import PathLike
from strainwise.report.page import Grid, Headlines, Section, write_page
from strainwise.results import Table
from strainwise.study import Study, charts

_CAVEAT = (
    "All scores are on the same validation data. The best of many fits is partly the luckiest, so judge the "
    "model on recordings that the study has not seen."
)


def write_study_report(path: PathLike, study: Study, inputs: Iterable[PathLike | None] = ()) -> None:
    """Write the page of `study` to `path`, but never over one of the files in `inputs`.

    >>> write_study_report("study.html", study)
    """
    best = study.best
    scores = [(charts.CAPTIONS[name], score) for name, score in best.scores.items()]
    summary: list[object] = [
        Headlines([*scores, ("fits", len(study.fits)), ("minutes", study.fits[-1].elapsed / 60)]),
        f"Ranked by {study.ranked_by}, the best fit has these settings:",
        Table(list(best.settings), [list(best.settings.values())]),
        _CAVEAT,
    ]
    alerts = [
        *["The study was interrupted. Run it again to resume it."] * (not study.finished),
        *best.warnings,
    ]
    if study.plan == "learning-curve":
        advice = "Where the curve has flattened, more labels of the same kind will add little."
        plots = [Section("Labels", [advice, study.plot()])]
    else:
        note = "Larger dots were trained for longer. Only the better trials of a search get that far."
        figures = [study.plot(), Grid(charts.by_setting(study), 250)]
        plots = [Section("Trials", [*[note] * (study.plan == "search"), *figures])]
    sections = [Section("Result", summary), *plots, Section("All fits", [study.as_table()])]
    write_page(path, f"Study: {study.plan}", sections, inputs, alerts=alerts, provenance=study.provenance)
