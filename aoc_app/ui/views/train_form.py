"""The settings of a new job. Each is a flag of the train command too."""

from dataclasses import fields, replace
from typing import Any, get_args

import streamlit as st

from aoc_app.core.devices import ALL_GPUS, can_use_all_gpus, device_names, device_type
from aoc_app.core.errors import UserError
from aoc_app.core.settings.flags import Flag, TrainConfig
from aoc_app.core.settings.recipes import OPTIMIZERS, RECIPE_SUMMARIES, RECIPES, REMEDIES
from aoc_app.data.catalogue import entry_of, labels_parts
from aoc_app.data.loading import load_dataset
from aoc_app.jobs.estimate import estimate_run
from aoc_app.jobs.queue import submit
from aoc_app.models.plugins import plugin_problems, plugin_variants
from aoc_app.models.registry import NEEDS, all_variants, find_variant, variant_has
from aoc_app.reproduce.paper import CLAIMS
from aoc_app.runs.budget import budget_text
from aoc_app.runs.creating.request import Request, request_like
from aoc_app.runs.run import Run
from aoc_app.ui import controls, state
from aoc_app.ui.needs import offer_download
from aoc_app.ui.selection import Selection, dataset_labels
from aoc_app.ui.state import Field
from aoc_app.ui.views.pretrained import SUGGESTED, pretrained_settings, typed_variant
from aoc_app.ui.widgets import complain, escape_markdown


class Form:
    """A field that is not set leaves the choice to the recipe, or to the run that is repeated."""

    # From a link: repeat the open run with this remedy.
    retrain = Field(str, key="remedy", lasts="run")
    all_variants = Field(bool, False, lasts="always")
    recipe = Field(str)
    optimizer = Field(str)
    device = Field(str, lasts="always")
    remedy = Field(str, key="rare", clears=["start"])
    start = Field(str, lasts="run")
    teachers = Field(tuple[str, ...])
    thin = Field(tuple[int, ...])
    share = Field(float)


# Each flag that has a label gets a plain field, under its own name in the address.
_PLAIN = {f.name: f for f in fields(TrainConfig) if f.metadata["flag"].label}
_KEYS = {"keep_leaked": "train_on_leaked"}  # the other pages have that key for scoring
_KINDS: dict[str, Any] = {name: (get_args(f.type) or [f.type])[0] for name, f in _PLAIN.items()}
_FIELDS: dict[str, Field[Any]] = {n: Field(kind, key=_KEYS.get(n, n)) for n, kind in _KINDS.items()}
type("_PlainForm", (), _FIELDS)  # as a class's attributes, they join the address
_CHOICES = Form.retrain, Form.remedy, Form.start, Form.teachers, Form.thin, Form.share
_ADVANCED: list[Field[Any]] = [*_CHOICES, Form.optimizer, *_FIELDS.values()]


def _flags(*kinds: type) -> dict[str, Flag]:
    return {name: f.metadata["flag"] for name, f in _PLAIN.items() if _KINDS[name] in kinds}


def _reset() -> None:
    state.change(**{field.key: None for field in _ADVANCED})


def _variants(selection: Selection) -> list[str]:
    """The paper's model and its ablations, what has a run, plug-ins and pretrained models. The
    rest come on request."""
    trained = [run.record.variant for run in selection.runs_of(selection.source)]
    leading = ["aoc-caps", "aoc-caps-large", *CLAIMS.values(), *trained, selection.variant]
    rest = all_variants() if Form.all_variants.value else {}
    names = dict.fromkeys([*leading, *plugin_variants(), *SUGGESTED, *rest])
    return [name for name in names if variant_has(name, "model")]


def _basics(selection: Selection) -> Request:
    """The dataset and the variant are the selection's, as in the sidebar."""
    source, run = selection.source, selection.run
    variant = selection.variant if selection.offers("model") else "aoc-caps"
    request = Request(source, variant)
    if run and run.offers("model") and (remedy := Form.retrain.among(REMEDIES, None)):
        try:
            request = replace(request_like(run, source), remedy=remedy)
        except UserError as error:
            complain(error)
            Form.retrain.set(None)
    devices = device_names()
    if can_use_all_gpus():
        devices.append(ALL_GPUS)
    columns = st.columns([3, 4, 2, 2])
    controls.bound(
        columns[0].selectbox,
        "train dataset",
        source,
        lambda chosen: selection.select_pair(chosen, variant),
        "Dataset",
        options=list(labels := dataset_labels(selection)),
        format_func=labels.get,
    )
    controls.bound(
        columns[1].selectbox,
        "train variant",
        variant,
        lambda chosen: selection.select_pair(source, typed_variant(chosen)),
        "Variant",
        options=_variants(selection),
        accept_new_options=True,
        help="You can also type the name of any model in timm.",
    )
    with columns[2]:
        recipe = controls.select(
            "Recipe", find_variant(variant).recipes, Form.recipe, request.recipe
        )
    with columns[3]:
        device = controls.select("Device", devices, Form.device)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"{escape_markdown(find_variant(variant).summary)} {RECIPE_SUMMARIES[recipe]}")
        controls.toggle(f"List all {len(all_variants())} variants", Form.all_variants)
    for problem in plugin_problems():
        st.warning(escape_markdown(problem))
    return replace(request, recipe=recipe, device=device)


def _start_run(request: Request, selection: Selection) -> Run | None:
    smaller = find_variant(request.variant).grows_from or request.variant
    variants = dict.fromkeys([request.variant, smaller])
    runs = {run.name: run for name in variants for run in selection.runs_of(request.dataset, name)}
    fresh = (
        "Pretrained weights" if variant_has(request.variant, "pretraining") else "Random weights"
    )
    if request.remedy == "class-layer":
        if not runs:
            raise UserError(f"This remedy retrains a run, and {request.variant} has none here yet.")
        options, usual = list(runs), selection.run.name if selection.run else None
    else:
        options, usual = [fresh, *runs], request.start_from
    name = controls.select("Start from", options, Form.start, usual if usual in runs else None)
    return runs.get(name)


def _teachers(request: Request, selection: Selection) -> Request:
    able = [
        run.name for run in selection.runs_of(request.dataset) if run.offers("predictions", "train")
    ]
    options = list(dict.fromkeys([*request.teacher, *able]))
    asked = request.teacher if Form.teachers.value is None else Form.teachers.value
    chosen = [name for name in asked if name in options]
    controls.bound(
        st.multiselect,
        "teachers",
        chosen,
        lambda names: Form.teachers.set(tuple(names)),
        "Teachers, whose mean prediction it learns beside the labels",
        options=options,
        placeholder="None",
    )
    return replace(request, teacher=tuple(chosen))


def _thinning(names: tuple[str, ...], usual: dict[str, float]) -> dict[str, float]:
    left, right = st.columns([3, 1])
    classes = [names.index(name) for name in usual if name in names]
    if Form.thin.value is not None:
        classes = [number for number in range(len(names)) if number in Form.thin.value]
    controls.bound(
        left.multiselect,
        "thin",
        classes,
        lambda chosen: Form.thin.set(tuple(chosen)),
        "Thin these classes, to make them rare",
        options=range(len(names)),
        format_func=names.__getitem__,
    )
    chosen = Form.share.value
    share = min(max(chosen or min(usual.values(), default=0.1), 0.001), 1.0)
    limits = {"min_value": 0.001, "max_value": 1.0, "step": 0.05, "format": "%g"}
    label = "Share of each to keep"
    controls.bound(
        right.number_input, "share", share, Form.share.set, label, disabled=not classes, **limits
    )
    return {names[c]: share if chosen else usual.get(names[c], share) for c in classes}


def _for_rare_classes(request: Request, selection: Selection) -> Request:
    left, right = st.columns(2)
    of_recipe = RECIPES[request.recipe].remedy
    with left:
        label, usual = "Remedy for rare classes", request.remedy or of_recipe
        remedy = controls.select(label, list(REMEDIES), Form.remedy, usual)
    request = replace(request, remedy=None if remedy == of_recipe else remedy)
    with right:
        start = _start_run(request, selection)
    st.caption(REMEDIES[remedy])
    inherited = start.record.thinned if start else {}
    repeated = selection.run.record.thinned if selection.run and request.thin else inherited
    shares = _thinning(load_dataset(request.dataset).info.class_names, repeated)
    # What the earlier run left out stays out, unless its class is given in full.
    thin = [f"{name}={share:g}" for name, share in (dict.fromkeys(inherited, 1.0) | shares).items()]
    return replace(request, start_from=start.name if start else None, thin=tuple(thin))


def _optimizer(request: Request) -> Request:
    usual = find_variant(request.variant).recipe(request.recipe)
    if request.recipe == "paper" or usual.frozen:
        return replace(request, optimizer=None)
    shown = request.optimizer or usual.optimizer
    chosen = controls.select("Optimizer", list(OPTIMIZERS), Form.optimizer, shown)
    return replace(request, optimizer=None if chosen == usual.optimizer else chosen)


def _numbers(request: Request) -> Request:
    variant = find_variant(request.variant)
    numbers = {
        k: v for k, v in _flags(int, float).items() if k not in NEEDS or variant.has(NEEDS[k])
    }
    usual = variant.recipe(request.recipe)
    applies = {"prior_correction": (request.remedy or usual.remedy) == "logit-adjustment"}
    parts = variant.has("detector") and labels_parts(load_dataset(request.dataset).info)
    applies["jitter"] = usual.augment and not parts
    for name in (name for name, does in applies.items() if not does):
        del numbers[name]
        request = replace(request, **dict[str, Any]({name: None}))
    chosen: dict[str, Any] = {
        name: min(max(value, flag.limits[0]), flag.limits[1])
        for name, flag in numbers.items()
        if (value := _FIELDS[name].value) is not None
    }
    # The model's settings may be refused, and must stay in view to be put right.
    budget = {name: value for name, value in chosen.items() if name not in (*NEEDS, "folds")}
    record = replace(request, **budget).record()
    shown = vars(request) | vars(record.model) | vars(record.training) | chosen
    columns = st.columns(4)
    for i, (name, (_, label, (low, high, step), _)) in enumerate(numbers.items()):
        limits: dict[str, Any] = {"min_value": low, "max_value": high, "step": step}
        if isinstance(low, float):
            limits["format"] = "%g"
        value = min(max(shown[name] or 0, low), high)
        controls.bound(columns[i % 4].number_input, name, value, _FIELDS[name].set, label, **limits)
    if "folds" in chosen:
        chosen |= {"folds": chosen["folds"] if chosen["folds"] > 1 else None, "fold": None}
    return replace(request, **chosen)


def _switches(request: Request) -> Request:
    recipe = find_variant(request.variant).recipe(request.recipe)
    usual = vars(TrainConfig()) | vars(load_dataset(request.dataset).info) | vars(recipe)
    changes: dict[str, Any] = {}
    with st.container(horizontal=True):
        for name, flag in _flags(bool).items():
            choices = _FIELDS[name].value, getattr(request, name), usual[name]
            value = next(choice for choice in choices if choice is not None)
            controls.bound(
                st.checkbox, f"train {name}", value, _FIELDS[name].set, flag.label, help=flag.help
            )
            changes[name] = _PLAIN[name].default if value == usual[name] else value
    return replace(request, **changes)


def _more_settings(request: Request, selection: Selection) -> Request:
    changed = any(field.value is not None for field in _ADVANCED)
    with st.expander("More settings", expanded=changed):
        request = _switches(request)  # first, since the rest may be refused without one
        request = _teachers(_for_rare_classes(request, selection), selection)
        request = _numbers(_optimizer(request))
        st.button("Back to the defaults", type="tertiary", on_click=_reset, disabled=not changed)
    return request


def _start_button(*, disabled: bool = False) -> bool:
    icon = ":material/play_arrow:"
    return st.button("Start training", type="primary", icon=icon, disabled=disabled, key="start")


def train_form(selection: Selection) -> None:
    """A request that cannot be met gets its message, and leaves the rest of the page in place."""
    request = _basics(selection)
    if (entry := entry_of(request.dataset)) and not entry.present:
        st.code(request.command(), language="bash", wrap_lines=True)
        offer_download(entry)
        return
    if selection.run and selection.offers("model") and Form.retrain.among(REMEDIES, None):
        name = escape_markdown(selection.run.name)
        st.info(f"The settings start from those of {name}, so that only the remedy differs.")
    try:
        load_dataset(request.dataset)
        request = _more_settings(pretrained_settings(request), selection)
        record = request.record()
        time = estimate_run(record, device_type(request.device))
    except UserError as error:
        complain(error)
        _start_button(disabled=True)
        return
    recipe, images = record.training, sum(record.train_counts)
    st.code(request.command(), language="bash", wrap_lines=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        start = _start_button()
        each = f"Each of {runs} runs" if (runs := len(request.series())) > 1 else "It"
        st.caption(
            f"{budget_text(recipe, images)} {each} takes {time}. "
            "The job goes on if you close this tab or the app."
        )
    if record.passed_over:
        st.caption(
            f"It passes over {record.passed_over.count:,} training images that share a copy or a "
            "patient with validation or test images."
        )
    if warning := record.budget_warning:
        st.warning(warning)
    if start:
        try:
            fetching = variant_has(request.variant, "pretraining")
            with st.spinner("Fetching the weights" if fetching else "Starting"):
                run = submit(request)
            st.toast(f"{escape_markdown(run.name)} is in the list below.")
        except UserError as error:
            complain(error)
