"""Formulas on arrays: what each one needs, and what it gives."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from strainwise import units
from strainwise.channel import ChannelSpec, Derivation, Floats
from strainwise.derive import filters, quantity, rosettes
from strainwise.derive.quantity import Quantity
from strainwise.derive.syntax import Formula, Step, parse
from strainwise.errors import StrainwiseError, nearest, option

MOST = 1000  # formulas
FUNCTIONS: dict[str, Callable[..., Quantity]] = {
    "abs": quantity.magnitude,
    "sqrt": quantity.root,
    "min": quantity.lowest,
    "max": quantity.highest,
    "derivative": filters.derivative,
    "integral": filters.integral,
    "band": filters.band,
    "highpass": filters.highpass,
    "lowpass": filters.lowpass,
    "principal": rosettes.principal,
    "max_principal": rosettes.max_principal,
    "min_principal": rosettes.min_principal,
    "signed_von_mises": rosettes.signed_von_mises,
    "normal_stress": rosettes.normal_stress,
    "critical_plane": rosettes.critical_plane,
}
_OPERATORS = {"+": quantity.add, "-": quantity.subtract, "*": quantity.multiply, "/": quantity.divide}
_CALLS = FUNCTIONS | _OPERATORS | {"^": quantity.power}
_SIGNATURES = {name: inspect.signature(function) for name, function in _CALLS.items()}


def chains(texts: str | Iterable[str]) -> dict[str, Derivation]:
    """Each formula's channel, with the earlier formulas and the raw channels that it rests on."""
    texts = [*texts] if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]
    if len(texts) > MOST or not all(isinstance(text, str) for text in texts):
        raise StrainwiseError(
            f"Give {option('derive')} at most {MOST} formulas, each as text: 'net = a - b'."
        )
    found: dict[str, Derivation] = {}
    used: set[str] = set()
    for formula in map(parse, texts):
        used |= {*formula.channels}
        if formula.name in used or formula.name in found:
            raise formula.fault(
                f"{formula.name!r} is in use already. Give the result a new name, before any formula uses it."
            )
        for step in formula.steps:
            if step.kind == "call":
                _check_call(formula, step)
        parts = [found.get(name) or Derivation((), ((name, None),)) for name in formula.channels]
        found[formula.name] = Derivation(
            (*dict.fromkeys(text for part in parts for text in part.formulas), formula.text),
            (*dict.fromkeys(source for part in parts for source in part.sources),),
        )
    return found


def bound(derivation: Derivation, known: Mapping[str, str | None], file: str) -> Derivation:
    """With the units that a file's channels are `known` to have."""
    for formula in map(parse, derivation.formulas):
        for name in formula.channels:
            if name in derivation.names and name not in known:
                signs = " Put a name with signs in quotes." * any(not each.isidentifier() for each in known)
                raise formula.fault(f"{file} has no channel {name!r}. {nearest(name, known)}{signs}")
    return replace(derivation, sources=tuple((name, known[name]) for name in derivation.names))


def checked(derived: dict[str, Derivation], known: dict[str, str | None], file: str) -> dict[str, Derivation]:
    """With the units of a file's channels, if its names and units suit the formulas."""
    found = {name: bound(each, known, file) for name, each in derived.items()}
    for name, each in found.items():
        if name in known:
            raise parse(each.formulas[-1]).fault(
                f"{file} has a channel {name!r} already. Choose another name."
            )
        if not calls(each, "integral", "band", "highpass", "lowpass"):  # These need the rate.
            computed(each, 1.0)
    return found


def computed(derivation: Derivation, rate: float, columns: Iterable[Floats] | None = None) -> Quantity:
    """The channel from its sources' `columns` on one unbroken clock. Without them, its unit and reach."""
    columns = [np.empty(0)] * len(derivation.sources) if columns is None else columns
    known = {
        name: Quantity(np.asarray(values, np.float64), unit, rate)
        for (name, unit), values in zip(derivation.sources, columns, strict=True)
    }
    for formula in map(parse, derivation.formulas):
        try:
            with np.errstate(all="ignore"):
                known[formula.name] = result = _declared(_run(formula, known), formula.unit)
        except StrainwiseError as error:
            raise formula.fault(str(error)) from None
    return replace(result, unit=None) if result.unit == "1" else result


def calls(derivation: Derivation, *functions: str) -> bool:
    """Whether any of these functions has a part in the channel."""
    steps = (step for text in derivation.formulas for step in parse(text).steps)
    return any(step.kind == "call" and step.word in functions for step in steps)


def reach(specs: Iterable[ChannelSpec]) -> float:
    """The seconds on either side of a sample that the derived ones among these channels depend on."""
    return max((computed(s.derivation, s.rate).reach / s.rate for s in specs if s.derivation), default=0.0)


def weighted_sums(specs: Sequence[ChannelSpec]) -> tuple[list[ChannelSpec], Floats, Floats]:
    """The raw channels, and the matrix and offset that make `specs` of them: `raw @ matrix + offset`."""
    raw: dict[str, ChannelSpec] = {}
    for spec in specs:
        for name, unit in spec.derivation.sources if spec.derivation else [(spec.name, spec.unit)]:
            raw.setdefault(name, ChannelSpec(name, unit, spec.rate))
    probes, columns = dict(zip(raw, np.eye(len(raw), len(raw) + 1), strict=True)), []
    for spec in specs:
        if not (own := spec.derivation):
            columns.append(probes[spec.name] * (units.factor(raw[spec.name].unit, spec.unit) or 1))
        elif computed(own, spec.rate).linear:
            given = (probes[name] * (units.factor(raw[name].unit, unit) or 1) for name, unit in own.sources)
            result = computed(own, spec.rate, given)
            columns.append(result.values * (units.factor(result.unit, spec.unit) or 1))
        else:
            raise StrainwiseError(
                f"A stream or an ONNX file can derive only weighted sums, and the input {spec.name!r} is "
                "none. To compute it yourself, write it with `strainwise convert --derive`, and fit on that."
            )
    answers = np.column_stack(columns)
    return [*raw.values()], answers[:-1] - answers[-1], answers[-1]


def _check_call(formula: Formula, step: Step) -> None:
    if step.word not in _CALLS:
        raise formula.fault(f"there is no function {step.word!r}. {nearest(step.word, FUNCTIONS)}")
    signature = _SIGNATURES[step.word]
    try:
        signature.bind(*range(step.count - len(step.keywords)), **dict.fromkeys(step.keywords))
        if len(set(step.keywords)) < len(step.keywords):
            raise TypeError("an argument is given twice")
    except TypeError as error:
        hint = " low is the lowest frequency to keep, in Hz." * (step.word == "integral")
        raise formula.fault(
            f"{step.word} takes ({', '.join(signature.parameters)}): {error}.{hint}"
        ) from None


def _run(formula: Formula, known: Mapping[str, Quantity]) -> Quantity:
    stack: list[Quantity] = []
    for step in formula.steps:
        if step.kind == "call":
            given, plain = stack[-step.count :], step.count - len(step.keywords)
            named = dict(zip(step.keywords, given[plain:], strict=True))
            stack[-step.count :] = [_CALLS[step.word](*given[:plain], **named)]
        else:
            stack.append(
                known[step.word] if step.kind == "channel" else Quantity(np.float64(step.word), step.unit)
            )
    return stack[0]


def _declared(result: Quantity, unit: str | None) -> Quantity:
    """A result of no known unit takes the declared one. Any other is converted."""
    if unit is None or result.unit is None:
        return replace(result, unit=unit or result.unit, assumed=False)
    if not (converted := result.to(unit)):
        found = "is a plain ratio" if result.unit == "1" else f"is in {result.unit}"
        raise StrainwiseError(
            f"the result {found}, which does not convert to {unit}. Give a factor its unit, as in "
            "210 [GPa] * gauge or 2.5 [kN/V] * cell."
        )
    if result.assumed and units.factor(result.unit, unit) != 1:
        raise StrainwiseError(
            f"a number that is added may be in {result.unit} or in {unit}. Give its unit, as in 2 [{unit}]."
        )
    return replace(converted, assumed=False)
