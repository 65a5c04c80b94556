"""Faults in the part of a formula that names absorbed or random effects."""

from lminfer.text.message import fixed, message

empty_bar = fixed(
    "Nothing follows the bar. Name the factors to absorb, as in y ~ x | firm + year, or remove the bar."
)
instruments = fixed(
    "This is the syntax for instrumental variables, which lminfer does not fit. A formula has one ~ and at "
    "most one bar, as in y ~ x | firm + year. For instruments, use pyfixest or linearmodels."
)
bare_random_term = fixed(
    "A random term goes in brackets and is added on its own, as in y ~ x + (1 + x || g)."
)
misplaced_bar = fixed(
    "A random term is added on its own, as in y ~ x + (1 | g), and absorbed factors come last, as in y ~ x | "
    "firm. The condition 'a or b' goes inside I()."
)
not_a_grouping = fixed(
    "After a bar come factors and their combinations, as in firm, region:year or school / class."
)
slope_without_factor = fixed(
    "An absorbed slope needs a factor and one column, as in firm[t] or firm:numeric(t)."
)
empty_random_term = fixed(
    "This random term has neither an intercept nor a slope. Write (1 | g) or (1 + x | g)."
)
absorbed_and_random = fixed(
    "A model has absorbed effects or random effects, not both. Write the absorbed ones as + factor(g)."
)
fixed_terms_only = fixed(
    "Absorbed and random effects cannot be fitted here. Write a fixed effect as + factor(g)."
)


@message
def repeated_random_term(effect: str, group: str) -> str:
    return (
        f"The random {effect} for {group} is there twice, so its variance cannot be shared out. Remove one."
    )


@message
def text_slope(name: str) -> str:
    return f'{name} is text, and slopes by group need numbers. For one level, write I({name} == "level").'
