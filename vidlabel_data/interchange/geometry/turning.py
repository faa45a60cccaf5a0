"""Rectangles that are turned. Angles are degrees, clockwise on the screen."""

import numpy as np

from vidlabel_data.intervals import Floats


def turned_towards(start: float, end: float, done: float, whole: float) -> float:
    """Part of the way from one angle to another, by the shorter arc."""
    return start + ((end - start + 180) % 360 - 180) * done / whole


def rotation_matrix(degrees: float) -> Floats:
    """For points in rows: `points @ matrix`."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, sin], [-sin, cos]])


def upright(centre: Floats, half: Floats, degrees: float) -> list[float]:
    """The box around a rectangle of these half sides that is turned about its centre."""
    angle = np.radians(degrees)
    reach = half * abs(np.cos(angle)) + half[::-1] * abs(np.sin(angle))
    return [*(centre - reach), *(centre + reach)]
