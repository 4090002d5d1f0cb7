"""The dataset: its classes, samples, source and leaks."""

import pandas as pd
import streamlit as st

from aoc_app.core.settings import SPLITS
from aoc_app.data.catalogue import catalogue, load_dataset
from aoc_app.figures.gallery import samples
from aoc_app.figures.scores import class_counts
from aoc_app.ui.needs import offer_download
from aoc_app.ui.selection import select
from aoc_app.ui.shell import open_page
from aoc_app.ui.sidebar import source_title
from aoc_app.ui.views.leaks import leakage
from aoc_app.ui.widgets import literal, plot, show, tabs

selection = open_page()
entry, view = catalogue().get(selection.source), selection.view
st.title(literal(source_title(selection.source)), anchor=False)


def about() -> None:
    if entry is None:
        st.caption(f"Your own file: {literal(selection.source)}")
        return
    st.markdown(literal(entry.description))
    source = "Built in."
    if entry.url:
        source = "From [MedMNIST](https://medmnist.com) by Yang et al., who credit its makers: "
        source += f"[the file]({entry.url})."
    st.markdown(f"{source} Licence: **{entry.licence}**.")


if entry and not entry.present:
    offer_download(entry)
    about()
    st.caption(
        ", ".join(f"{count:,} {split}" for split, count in entry.counts.items()) + " images."
    )
    st.stop()

dataset = load_dataset(selection.source)
names = dataset.info.class_names
if entry and not dataset.info.official:
    st.caption(":orange-badge[unofficial] This file's checksum is not the published one.")


def classes() -> None:
    counts = {split: dataset.counts(split) for split in SPLITS}
    left, right = st.columns(2, gap="medium")
    with left:
        ratio = counts["train"].max() / counts["train"][counts["train"] > 0].min()
        reading = f"The largest class has {ratio:.3g} times the training images of the smallest."
        plot(class_counts(counts["train"], names), "counts", reading)
    table = pd.DataFrame({"Class": map(literal, names), **counts})
    right.table(table, border="horizontal", hide_index=True)
    about()


def some_images() -> None:
    show(
        samples(dataset[selection.split], names, view.index if view else None),
        "samples",
        f"The first images of each class in the {selection.split} split. Click one to select it.",
        lambda row: select(index=row),
    )


def everything() -> None:
    classes()
    some_images()


tabs(
    {"Classes and samples": everything, "Leakage": lambda: leakage(dataset, selection.split, view)}
)
