"""From a monitor file to its next policy and baseline."""

from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from driftseal.checks.learning.policy import LearningPolicy
from driftseal.checks.learning.subjects import not_collected
from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import listed
from driftseal.contracts.time import format_duration, parse_duration
from driftseal.files.reference import read_reference
from driftseal.monitors.declared.choices import Choices
from driftseal.monitors.declared.files import MonitorFile
from driftseal.monitors.declared.overrides import overridden
from driftseal.monitors.stored_reference import (
    as_reference,
    named_embeddings,
    roles_of,
    single_columns,
)
from driftseal.offline import fit
from driftseal.offline.column_notes import footnotes
from driftseal.offline.sources import read_source
from driftseal.policy import Policy
from driftseal.policy.suite import Suite
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import NOTHING, Layout
from driftseal.suggest import Options, Suggestion, suggest, suggest_to_learn
from driftseal.suggest.columns import column_names

_OUTPUT_ROLES = {"output", "score", "probabilities"}
_LEARNING_LENGTHS = ("1h", "10m", "1m", "10s")
_WINDOWS_TO_LEARN_FROM = 24


class KeptBaseline(NamedTuple):
    """A published baseline that stays, because a person accepted it or no file takes its place."""

    policy: Policy
    rows: pa.Table


class Fitted(NamedTuple):
    suite: Suite
    notes: list[str]
    names: frozenset[str] = frozenset()  # its features, and the excluded names that it has


def fit_file(file: MonitorFile, version: int, kept: KeptBaseline | None) -> Fitted:
    """What its baseline has is checked, and the rest is learned. Raises `BadFiles`."""
    frames = _read_reference(file)
    with file.blaming("reference" if frames else "learn"):
        options, guess = _wanted(file, frames, kept)
        _require_features(file, options)
        if kept:
            fitted = _on_kept_baseline(file, options, kept, version)
        elif guess:
            fitted = _on_reference(file, options, frames, guess, version)
        else:
            fitted = _only_learning(file, options, version)
    names = {*_feature_names(options), *_in_reference(file.choices.exclude, frames)}
    return fitted._replace(names=frozenset(names | file.choices.listed_names))


def _on_kept_baseline(
    file: MonitorFile, options: Options, kept: KeptBaseline, version: int
) -> Fitted:
    frames, known = _from_kept(kept, options)
    if not frames:
        return _only_learning(file, options, version)
    learning = _learning(file.choices, options, known)
    return _fitted(file, frames, suggest(frames, known), learning, version)


def _on_reference(
    file: MonitorFile, options: Options, frames: list[Frame], guess: Suggestion, version: int
) -> Fitted:
    known = _within(frames[0], options)
    learning = _learning(file.choices, options, known)
    is_as_guessed = known.features == _features_of(guess.policy)
    suggestion = guess if is_as_guessed else suggest(frames, known)
    return _fitted(file, frames, suggestion, learning, version)


def _only_learning(file: MonitorFile, options: Options, version: int) -> Fitted:
    """The outputs are stored unless switched off, since a server passes them without a column."""
    choices = file.choices
    learning = _lacking(choices, options, Options())
    learning["period"] = format_duration(choices.learn or 0)
    learning["output"] = not choices.switches_off("output")
    suggested = suggest_to_learn(options, learning)
    with file.blaming("policy"):
        policy, _ = overridden(suggested, choices)
    columns = Columns(**single_columns(options.columns))
    policy = policy.model_copy(update={"version": version, "columns": columns})
    return Fitted(Suite(policy, layout.make_rows({}, 0)), [])


def _fitted(
    file: MonitorFile,
    frames: list[Frame],
    suggestion: Suggestion,
    learning: LearningPolicy | None,
    version: int,
) -> Fitted:
    with file.blaming("policy"):
        policy, unused = overridden(suggestion.policy, file.choices)
        suite = fit(frames, policy).suite
    changes: dict[str, Any] = {"version": version, "learning": learning}
    if learning:
        roles = single_columns(file.choices.roles)
        changes["columns"] = suite.policy.columns.model_copy(update=roles)
    policy = suite.policy.model_copy(update=changes)
    notes = [*footnotes(suggestion), *unused]
    return Fitted(Suite(policy, suite.reference, suite.prepared), notes)


def _read_reference(file: MonitorFile) -> list[Frame]:
    choices = file.choices
    if not choices.reference:
        return []
    with file.blaming("reference"):
        first_path, *other_paths = file.reference
        first = read_source(first_path, choices.extractor)
        others = [read_source(path, choices.extractor, like=first) for path in other_paths]
    named = {role: column_names(role, names) for role, names in choices.roles.items()}
    named["segments"] = choices.included(choices.segments)
    if file.sets("exclude"):
        # A name that the file or its defaults list is no misspelling.
        named["exclude"] = [name for name in choices.exclude if name not in choices.listed_names]
    if not choices.learn:
        named["numeric"] = choices.included(choices.numeric)
        named["categorical"] = choices.included(choices.categorical)
    for key, names in named.items():
        with file.blaming(key):
            for name in names:
                if not first.spread_fields(name):
                    first.require(name)
    return read_reference([first, *others])


def _wanted(
    file: MonitorFile, frames: list[Frame], kept: KeptBaseline | None
) -> tuple[Options, Suggestion | None]:
    """Every feature and role that is to be checked, and what the reference alone suggests."""
    choices = file.choices
    options = replace(choices.options(), exclude=())
    guess = None
    guessed = NOTHING
    if frames:
        guess = suggest(frames, replace(options, exclude=_in_reference(choices.exclude, frames)))
        guessed = _features_of(guess.policy)
        options = replace(options, columns=roles_of(guess.policy))
    elif kept:
        options = replace(options, columns=_learned_roles(kept.policy) | choices.roles)
    if not options.window:
        options = replace(options, window=_length(choices, kept or guess))

    declared = choices.listed_features
    listed_names = {*declared.numeric, *declared.categorical}
    numeric = [name for name in guessed.numeric if name not in listed_names]
    categorical = [name for name in guessed.categorical if name not in listed_names]
    features = Layout((*numeric, *declared.numeric), (*categorical, *declared.categorical))
    return replace(options, features=features), guess


def _learned_roles(policy: Policy) -> dict[str, str]:
    """The names that `accept` gave to columns which the file need not name."""
    return policy.columns.model_dump(include={"time", *_OUTPUT_ROLES}, exclude_none=True)


def _features_of(policy: Policy) -> Layout:
    categorical = [name for name in policy.layout.categorical if name not in policy.segments]
    return Layout(policy.layout.numeric, tuple(categorical))


def _length(choices: Choices, basis: KeptBaseline | Suggestion | None) -> str:
    """That of the baseline, or the longest of which the learning period holds enough."""
    if basis and basis.policy.window:
        return format_duration(basis.policy.window.length)
    for name in _LEARNING_LENGTHS:
        if parse_duration(name) * _WINDOWS_TO_LEARN_FROM <= (choices.learn or 0):
            return name
    return _LEARNING_LENGTHS[-1]


def _in_reference(names: list[str], frames: list[Frame]) -> list[str]:
    if not frames:
        return []
    return [name for name in names if frames[0].has(name) or frames[0].spread_fields(name)]


def _feature_names(options: Options) -> list[str]:
    features = options.features or NOTHING
    return [*features.numeric, *features.categorical, *options.segments]


def _require_features(file: MonitorFile, options: Options) -> None:
    """Defaults may override a feature that only some monitors have."""
    names = _feature_names(options)
    keys: list[tuple[str, ...]] = [("features", name) for name in file.choices.features]
    keys = [key for key in keys if file.sets(*key)]
    # A learning monitor has no [input] yet that would refuse these.
    overrides = (file.choices.policy.get("input") or {}).get("overrides") or {}
    keys += [("policy", "input", "overrides", name) for name in overrides]
    for key in keys:
        if key[-1] not in names:
            with file.blaming(*key):
                raise BadInput(f"there is no such feature; the features are {listed(names, 50)}")


def _from_kept(kept: KeptBaseline, options: Options) -> tuple[list[Frame], Options]:
    """The baseline's rows as a reference, or none if they hold nothing that is wanted."""
    features = (options.features or NOTHING).joined(Layout(categorical=tuple(options.segments)))
    table, roles = as_reference(kept.rows, features, options.columns)
    keys = {name for role, name in roles.items() if role in ("time", "id", "trace_id")}
    if not set(table.column_names) - keys:
        return [], options
    frame = Frame.of(table)
    return [frame], replace(_within(frame, options), columns=roles)


def _within(frame: Frame, options: Options) -> Options:
    """With only the features and segments that the frame has."""
    wanted = options.features or NOTHING
    numeric = tuple(filter(frame.has, wanted.numeric))
    categorical = tuple(filter(frame.has, wanted.categorical))
    segments = list(filter(frame.has, options.segments))
    return replace(options, features=Layout(numeric, categorical), segments=segments)


def _learning(choices: Choices, wanted: Options, known: Options) -> LearningPolicy | None:
    """All that is wanted, and that the baseline lacks. Raises `BadInput` without `learn`."""
    section = _lacking(choices, wanted, known)
    lacking = not_collected(LearningPolicy.model_construct(**section).layout(), NOTHING)
    if not lacking:
        return None
    if not choices.learn:
        raise BadInput(f'the baseline lacks {listed(lacking)}: add learn = "7d" to learn that')
    return LearningPolicy.model_validate(section | {"period": format_duration(choices.learn)})


def _lacking(choices: Choices, wanted: Options, known: Options) -> dict[str, Any]:
    features = wanted.features or NOTHING
    has = known.features or NOTHING
    absent = {role: name for role, name in wanted.columns.items() if role not in known.columns}
    roles = single_columns(absent).keys()
    embeddings = named_embeddings(absent)
    return {
        "numeric": [name for name in features.numeric if name not in has.numeric],
        "categorical": [name for name in features.categorical if name not in has.categorical],
        "segments": [name for name in wanted.segments if name not in known.segments],
        "output": bool(roles & _OUTPUT_ROLES) and not choices.switches_off("output"),
        "topk": "logprobs" in roles and not choices.switches_off("topk"),
        "embedding": "embedding" in roles and not choices.switches_off("embedding"),
        "input_embeddings": embeddings.get("embedding", []),
        "output_embeddings": embeddings.get("output_embedding", []),
    }
