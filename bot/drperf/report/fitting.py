"""Finding how many rows fit in a given size, with few renderings, since each is slow."""

from collections.abc import Callable
from itertools import count

_FIRST_GUESS = 40
_FULL_ENOUGH = 0.995
_GUESSES_BEFORE_HALVING = 5


def size(text: str) -> int:
    """A text's bytes. GitHub's limits speak of characters, but some of them count bytes."""
    return len(text.encode(errors="backslashreplace"))


def fullest(render: Callable[[int], str], rows: int, limit: int) -> str | None:
    """The text with as many of `rows` as keep it under `limit`; `None` if even none do."""
    best, fitting, used, too_many = None, -1, 0, rows + 1
    guess = min(rows, _FIRST_GUESS)
    for guesses in count(1):
        length = size(text := render(guess))
        per_row = max((length - used) / (guess - fitting), 1)
        if length < limit:
            best, fitting, used = text, guess, length
        else:
            too_many = guess
        if too_many - fitting == 1 or used >= _FULL_ENOUGH * limit:
            break
        guess = fitting + int((limit - used) / per_row)
        if guesses >= _GUESSES_BEFORE_HALVING:  # rows differ too much in length for estimates
            guess = (fitting + min(too_many, 2 * fitting + _FIRST_GUESS)) // 2
        guess = min(max(guess, fitting + 1), too_many - 1)
    return best
