"""The base of every stored record, and the kinds of number in them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from drperf.model.validation import Checked

Side = Literal["base", "head"]
Direction = Literal["higher", "lower"]
Verdict = Literal["worse", "better", "unchanged", "inconclusive"]

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
Seconds = Annotated[float, Field(ge=1e-12, le=1e9)]
Bytes = Annotated[int, Field(ge=0, le=2**80)]
Fraction = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=-1e100, le=1e100)]


class Record(Checked):
    """Immutable and validated, because code under test may have written the file it came from."""

    # Unknown keys are those of a later release.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="ignore")
