"""A pool's rating scale. Sums are exact because a rating travels as a whole number of steps."""

from dataclasses import dataclass

from recsys.errors import UserError

MAX_STEPS = 100
MAX_RATING = 1_000_000  # Picks are scored in 32-bit floats.


@dataclass(frozen=True)
class Scale:
    low: float = 1.0
    high: float = 5.0
    step: float = 0.5

    def __post_init__(self) -> None:
        if not (0 <= self.low < self.high <= MAX_RATING and 0 < self.step <= self.high):
            raise UserError(f"Ratings cannot run from {self}; use a scale such as 1 to 5 in steps of 0.5.")
        if self.high / self.step > MAX_STEPS + 1e-6:
            raise UserError(f"Ratings from {self} are too fine; the top can be at most {MAX_STEPS} steps.")
        if not (self._on_step(self.low) and self._on_step(self.high)):
            raise UserError(f"Ratings cannot run from {self}; both ends must be multiples of the step.")

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g} in steps of {self.step:g}"

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def steps(self, rating: float) -> int:
        # Files are read as 32-bit floats, so 0.1 arrives a little off.
        slack = self.step * 1e-4
        if not (self.low - slack <= rating <= self.high + slack and self._on_step(rating)):
            raise UserError(f"{rating:g} is not a rating in this pool; use {self}.")
        return round(rating / self.step)

    def _on_step(self, rating: float) -> bool:
        return abs(rating / self.step - round(rating / self.step)) < 1e-4
