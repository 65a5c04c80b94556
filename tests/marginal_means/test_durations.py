import numpy as np

import lminfer as lm


def test_a_duration_is_held_at_a_length_of_time_and_not_at_a_date():
    data = {"y": np.sin(np.arange(20)), "g": ["a", "b"] * 10, "t": np.arange(20).astype("m8[h]")}
    assert "t = 09:30:00;" in lm.fit("y ~ g + t", data).means("g").notes[0]
