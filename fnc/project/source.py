"""What the sources of a model share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import AfterValidator

from fnc.base.arrays import Floats
from fnc.models.kinds import Model, StaticModel
from fnc.neural.result import Trained
from fnc.plants import Plant, Requirements, Scenario
from fnc.training.baseline import Score, require_no_worse, scores_of
from fnc.training.identification.result import Identification
from fnc.training.result import Training

if TYPE_CHECKING:
    from fnc.training.tuning.result import Tuning


def _portable(name: str) -> str:
    if any(character < " " for character in name):
        raise ValueError("the file's name has a control character; write / between folders")
    return name.replace("\\", "/")


FileName = Annotated[str, AfterValidator(_portable)]


class Rows(NamedTuple):
    x: Floats  # (rows, inputs)
    y: Floats  # (rows, outputs)


@dataclass(frozen=True)
class ModelSource:
    """A project's model, with what it was made from. Test rows never reach training."""

    model: Model
    notes: tuple[str, ...] = ()
    training: Training | None = None
    training_rows: Rows | None = None
    test_rows: Rows | None = None
    neural: Trained[StaticModel] | None = None
    identification: Identification | None = None
    tuning: "Tuning | None" = None
    plant: Plant | None = None  # what a controller is simulated on
    scenarios: Mapping[str, Scenario] = field(default_factory=dict)
    requirements: Requirements = field(default_factory=Requirements)
    parts: tuple["ModelSource", ...] = ()  # the blocks of a controller that were learned from data
    uncalibrated: Model | None = None  # as its user wrote it, before knobs were wired in

    def scores(self, rows: Rows) -> list[Score]:
        """The model on these rows, beside a linear fit to its training rows. It must have some."""
        assert self.training_rows
        assert isinstance(self.model, StaticModel)
        return scores_of(self.model, self.training_rows, rows)

    def tested(self, advice: str) -> "ModelSource":
        """Test rows choose nothing, but a model that loses to a linear fit there is refused."""
        if self.training_rows and self.test_rows:
            advice = f"training rows that cover the test rows, or {advice}"
            require_no_worse(self.scores(self.test_rows), "test", advice)
        return self
