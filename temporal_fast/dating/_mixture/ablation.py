"""Fits a dater's mixture, and the mixtures of fewer members that `evaluate` compares with it."""

from collections import defaultdict

from .._members.ensemble import Members
from .._members.registry import PAPER_MEMBERS
from .mixtures import Mixture
from .stacking import HeldOut, Stacker, fit_convex

FULL = "all members"


def fit_mixtures(members: Members, held_out: HeldOut, as_in_paper: bool) -> dict[str, Mixture]:
    """`FULL`, and then the mixtures of the ablation, each fitted as carefully."""
    stacker, smoothed = Stacker(held_out, members.channels, members.classes), not as_in_paper
    everything = set(range(len(members.channels)))
    mixtures: dict[str, Mixture] = {FULL: stacker.fit(everything, smoothed)}
    if all(name in members.names for name in PAPER_MEMBERS):
        pair = [column for name in PAPER_MEMBERS for column in members.columns(name)]
        is_whole = as_in_paper and everything == set(pair)
        name = FULL if is_whole else "ac-gcn and oe-gcn, by lambda"
        mixtures[name] = fit_convex(held_out.valid, pair, members.classes)
    if smoothed:
        mixtures["without smoothing over years"] = stacker.fit(everything, smoothed=False)
    parts = _parts(members)
    for name, columns in sorted(parts.items()):
        others = everything - columns
        if others:
            mixtures[f"only {name}"] = stacker.fit(columns, smoothed)
        if others and others not in parts.values():
            mixtures[f"without {name}"] = stacker.fit(others, smoothed)
    return mixtures


def _parts(members: Members) -> dict[str, set[int]]:
    """The channels of each member, of each part of one, and of all the networks."""
    parts = defaultdict(set, {name: set(members.columns(name)) for name in members.names})
    for column, channel in enumerate(members.channels):
        parts[channel.part].add(column)
    if members.text and len(members.networks) > 1:
        parts["networks"] = {column for name in members.networks for column in parts[name]}
    return parts
