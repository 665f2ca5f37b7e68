import numpy as np
import pytest

from evisyn.questions.voi.losses import choice_value


def test_value_of_learning_a_scenario():
    benefits = np.array([[0.0, 0.0], [10.0, -5.0]])
    assert choice_value(benefits, np.array([0.2, 0.8])) == pytest.approx(2)
    assert choice_value(benefits) == pytest.approx(2.5)
    several = choice_value(benefits, np.array([[0.2, 0.8], [1.0, 0.0], [0.9, 0.1]]))
    assert several == pytest.approx([2, 0, 0.5])
