"""A study's folder: Optuna's SQLite database, and the best model so far."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import Any

import optuna
from filelock import FileLock, Timeout
from sqlalchemy.exc import DatabaseError

from strainwise.errors import StrainwiseError, option
from strainwise.study.result import Fit
from strainwise.study.subjects import Attempt

FORMAT_VERSION = 1
_DATABASE, _LOCK = "study.sqlite", "study.lock"


class Store:
    """Each fit is kept in its trial's attributes as soon as it ends."""

    def __init__(self, folder: Path, study: optuna.Study) -> None:
        self.study, self._folder = study, folder
        stored = (Fit(**fit) for trial in study.trials for fit in trial.user_attrs.get("fits", ()))
        self.fits = sorted(stored, key=lambda fit: fit.elapsed)
        self._began = monotonic() - max((fit.elapsed for fit in self.fits), default=0)

    @property
    def elapsed(self) -> float:
        return monotonic() - self._began

    @property
    def best(self) -> Fit:
        return min(self.fits, key=lambda fit: fit.loss)

    def model_path(self, fit: Fit) -> Path:
        return self._folder / f"trial-{fit.trial}-{fit.rung}.model"

    def add(self, trial: optuna.Trial, rung: int, fitted: Attempt, loss: float) -> None:
        """A better model is on disk before the database names it, and its forerunner until then."""
        times = (fitted.seconds, self.elapsed)
        fit = Fit(trial.number, rung, fitted.settings, fitted.scores, loss, *times, list(fitted.warnings))
        before = self.best if self.fits else None
        better = before is None or loss < before.loss
        if better:
            fitted.model.save(self.model_path(fit))
        trial.set_user_attr("fits", [*trial.user_attrs.get("fits", ()), asdict(fit)])
        self.fits.append(fit)
        if better and before:
            self.model_path(before).unlink(missing_ok=True)


@contextmanager
def opened(folder: Path, identity: dict[str, Any], **strategy: Any) -> Iterator[Store]:
    """Start a study in `folder`, or resume the one there if it has the same `identity`."""
    remedy = f"Name another folder with {option('store')}, or delete this one to start anew."
    folder.mkdir(exist_ok=True)
    if not (folder / _DATABASE).exists() and any(path.name != _LOCK for path in folder.iterdir()):
        raise StrainwiseError(
            f"{folder} holds other files. Name an empty or new folder with {option('store')}."
        )
    with ExitStack() as stack:
        stack.callback(optuna.logging.set_verbosity, optuna.logging.get_verbosity())
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            stack.enter_context(FileLock(folder / _LOCK, timeout=0))
            # A connection of our own, since a path may hold characters that mean something in an address.
            storage = optuna.storages.RDBStorage(
                "sqlite://", engine_kwargs={"creator": lambda: sqlite3.connect(folder / _DATABASE)}
            )
            stack.callback(storage.engine.dispose)
            study = optuna.create_study(storage=storage, study_name="study", load_if_exists=True, **strategy)
        except Timeout as error:
            raise StrainwiseError(f"The study in {folder} is running. Wait for it, or stop it.") from error
        except (DatabaseError, RuntimeError) as error:
            raise StrainwiseError(f"The study in {folder} cannot be read. {remedy}") from error
        store, identity = Store(folder, study), {"format_version": FORMAT_VERSION, **identity}
        if not store.fits:  # Nothing to lose: an earlier start may have stopped at a mistyped setting.
            optuna.delete_study(study_name="study", storage=storage)
            store = Store(folder, optuna.create_study(storage=storage, study_name="study", **strategy))
            store.study.set_user_attr("identity", identity)
        stored = store.study.user_attrs["identity"]
        if changed := [name for name, value in identity.items() if stored.get(name) != value]:
            raise StrainwiseError(f"The study in {folder} differs in its {' and '.join(changed)}. {remedy}")
        yield store
