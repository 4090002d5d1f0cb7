"""Routing with no network in it."""

import streamlit as st

from aoc_app.analysis.playground import WHOLES, Scene, build_scene, route_scene
from aoc_app.figures.playground import playground
from aoc_app.ui.widgets import show

ARROWS = (
    "An arrow is one part's vote for where the whole is and which way is up, in the part's colour."
)


def show_scene(scene: Scene, key: str, reading: str, *, routed: bool = True) -> None:
    """The votes alone, or where EM routing leaves them."""
    picture = playground(scene, {"EM": route_scene(scene)["EM"]}, routed=routed)
    show(picture, key, reading, last_step=routed, player=False)


def free_play() -> None:
    columns = st.columns(6)
    whole = columns[0].selectbox("Build a", WHOLES)
    across, down = (
        columns[i].slider(f"Move {way}", -1.0, 1.0, 0.0, 0.1)
        for i, way in ((1, "across"), (2, "down"))
    )
    scene = build_scene(
        whole,
        move=complex(across, down),
        turn=columns[3].slider("Rotate", -180, 180, 0, 15),
        scramble=columns[4].slider("Scramble", 0.0, 1.0, 0.0, 0.05),
        clutter=columns[5].slider("Clutter", 0, 6),
    )
    reading = (
        f"{ARROWS} All rows get the same votes and run the model's own routing code, with weights "
        "set from the shapes. Dynamic routing sums the votes where EM fits a Gaussian, so it "
        "rewards long votes as well as close ones. IDPA has no activations: its bars are shares."
    )
    show(playground(scene, route_scene(scene)), "playground", reading, last_step=True)
