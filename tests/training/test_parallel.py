from itertools import count, islice

from growthcast.training import train
from growthcast.training.forecast import consulting, past
from growthcast.training.forecast.precompile import precompile
from growthcast.training.summary.parallel import in_parallel


def test_an_endless_stream_comes_back_in_order():
    assert list(islice(in_parallel(abs, count(0, -1)), 100)) == list(range(100))


def test_the_first_runs_helper_compiles_just_what_a_fit_calls():
    train()
    precompile()

    assert len(consulting._gather.signatures) == len(past.smooth.signatures) == 1
