"""Several modes, narrow signals and layers, from default runs."""

import component_problems as problems

import ggs


def test_layers_are_recognised_and_mix_quickly():
    trace = ggs.sample_components(**problems.layers(0), rng=0)
    assert trace.tuning.nuclei == 0
    assert trace.count.min() == 5
    assert trace.evaluations < 2_500_000  # 11 million without the moves of boundaries
