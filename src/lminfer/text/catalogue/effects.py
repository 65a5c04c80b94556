"""What absorbed and random effects have in common."""

from lminfer.text.message import call, message, option


@message
def no_effects() -> str:
    return (
        "This model has no absorbed effects, as in y ~ x | firm, and no random ones, as in y ~ x + (1 | g). "
        f"For a factor among the terms, use {call('coefficients')} or {call('means')}."
    )


@message
def not_saved() -> str:
    return (
        "This needs the effect of each level, and the model was saved without them. Load it with its rows as "
        f"{option('data')}, or save it with {option('effects', True)}."
    )
