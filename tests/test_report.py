from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ggs._report import Line, Plot, _environment


def svg(plot):
    source = '{% from "plots.html" import line_plot %}{{ line_plot(plot) }}'
    return ElementTree.fromstring(_environment().from_string(source).render(plot=plot))


def points(plot):
    path = plot.curves[0][1].replace("M", " ").replace("h0", "").replace(",", " ")
    return np.array(path.split(), float).reshape(-1, 2)


def test_users_text_stays_text():
    text = '<script>"&'
    page = _environment().from_string(
        '{% extends "base.html" %}{% block title %}{{ name }}{% endblock %}'
    )
    assert "<script" not in page.render(name=text)
    assert page.render(name=text).count("&lt;script&gt;") == 2
    assert "".join(svg(Plot([Line([0], [1], text)], text, text)).itertext()).count(text) == 3


def test_points_fall_on_their_ticks():
    plot = Plot([Line([0, 2000, 8000], [0, 0.4, 1])], "x", "y")
    across, up = ({text: float(at) for at, text in axis.ticks} for axis in (plot.x, plot.y))
    assert points(plot)[1].tolist() == [across["2,000"], up["0.4"]]


def test_a_long_curve_is_thinned_but_keeps_its_peaks_and_gaps():
    y = np.zeros(10**6)
    y[123_457], y[500_000:600_000] = 1, np.nan
    plot = Plot([Line(np.arange(len(y)), y)], "x", "y", y_range=(0, 1))
    assert len(points(plot)) <= 2 * plot.width
    assert points(plot)[:, 1].min() == plot.y.pixels[1]
    assert plot.curves[0][1].count("M") == 2


@given(st.lists(st.floats(width=32)), st.booleans(), st.booleans())
def test_any_values_stay_inside_the_axes(y, fill, steps):
    plot = Plot([Line(range(len(y)), y, fill=fill, steps=steps)], "x", "y")
    assert svg(plot).tag.endswith("svg")
    assert ((points(plot) >= 0) & (points(plot) <= [plot.width, plot.height])).all()
    assert 1 <= len(plot.y.ticks) <= 10


@pytest.mark.parametrize("top", [1, 46_600, 2_000_000, 250_000_000])
def test_long_tick_labels_keep_clear_of_the_axis_label_and_each_other(top):
    plot = Plot([Line([0, 0.8 * top], [-top, top])], "x", "y")
    assert plot.x.pixels[0] - 7 * max(len(text) for _, text in plot.y.ticks) >= 24
    places, texts = zip(*plot.x.ticks, strict=True)
    assert np.diff(np.array(places, float)).min() > 7.5 * len(texts[-1])
