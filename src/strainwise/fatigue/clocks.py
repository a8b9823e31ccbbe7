"""One time axis for several files: seconds since 1970, or the files' own seconds if they have no date."""

from datetime import UTC, datetime

from strainwise.recording import Recording

JITTER = 1.0  # seconds by which a logger's clock may be put right, or a time in a name be rounded


def seconds(moment: datetime | float) -> float:
    """A time with no zone is taken as it is written, so that it does not depend on the computer's zone."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if isinstance(moment, datetime) else moment


def first_sample(recording: Recording) -> float:
    return seconds(recording.start or recording.origin)


def spell(time: float, dated: bool = True) -> str:
    if not dated:
        return f"{time:.2f} s"
    return datetime.fromtimestamp(round(time, 3), UTC).strftime("%Y-%m-%d %H:%M:%S")
