"""The rule by which `scripts/count_constants.py` counts."""

from scripts.count_constants import counts_in

SOURCE = """_LOW, _HIGH = 3, 4.5
NAME = "no number"
TABLE: tuple = (5, 6, 7)

def level(x, loud=True):
    LOCAL = 0.3
    return 20 * x[0] - 1 + _LOW * -7
"""


def test_each_named_constant_counts_once_and_plain_numbers_do_not():
    assert counts_in(SOURCE) == (3, 2, 7)
