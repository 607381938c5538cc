"""What an edge model did and found, in words."""

import numpy as np

from .model import EdgeModel


def describe(model: EdgeModel) -> str:
    """What `variance=auto` came to."""
    statistic = "a t" if model.n_tested == 1 else "an F"
    text = f"Each edge has {statistic} with {'Welch' if model.welch else 'pooled'} variance"
    text += f" and {model.df:.4g} degrees of freedom."
    if (ratio := model.scales.max() / model.scales.min()) > 1:
        text += f" The groups' spreads differ {ratio:.2f}-fold, and were equalised to permute."
    return text


def direction(model: EdgeModel, edges: np.ndarray) -> str:
    """Which way the edges with these indices differ, in the groups' own names."""
    if model.n_tested > 1:
        return ""
    up, down = "rises with the outcome", "falls with the outcome"
    if model.design.kind == "a model term":
        up, down = "positive coefficient", "negative coefficient"
    if model.design.levels:
        first, second = model.design.group_names
        up, down = f"{second} > {first}", f"{first} > {second}"
    n_up, n_down = np.sum(model.observed[edges] > 0), np.sum(model.observed[edges] < 0)
    if n_up and n_down:
        return f"{up} on {n_up} of the edges, {down} on {n_down}"
    return up if n_up else down
