"""How a signal reaches the board: by a pin, by the user's own function, or over the link."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from fnc.base.errors import quoted
from fnc.base.settings import Settings

_OF_INPUTS, _OF_OUTPUTS = ("adc", "read", "setpoint"), ("pwm", "write")


def _pin(pin: int | str) -> int | str:
    if isinstance(pin, str) and pin.isdecimal() and len(pin) < 4:
        pin = int(pin)
    if not re.fullmatch(r"[A-Z][A-Z0-9_]{1,23}|1?\d?\d|2[0-4]\d|25[0-4]", str(pin)):
        raise ValueError(f'{quoted(str(pin))} is no pin: give its number, or a name such as "A0"')
    return pin


def _function(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", name):
        raise ValueError(f"{quoted(name)} is not the name of a function")
    return name


PinName = Annotated[Annotated[int, Field(strict=True)] | str, AfterValidator(_pin)]
FunctionName = Annotated[str, AfterValidator(_function)]


class WireKeys(Settings):
    adc: PinName | None = None
    pwm: PinName | None = None
    direction: PinName | None = None
    bits: int | None = Field(None, ge=8, le=16)
    read: FunctionName | None = None
    write: FunctionName | None = None
    setpoint: float | None = None


class Wire(WireKeys):
    """`direction` is high while the output is negative, and `pwm` then carries its magnitude."""

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        given = [key for key in (*_OF_INPUTS, *_OF_OUTPUTS) if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"give '{given[0]}' or '{given[1]}', not both")
        if self.direction is not None and self.pwm is None:
            raise ValueError("'direction' needs 'pwm', the pin of the magnitude")
        if self.bits and self.adc is None and self.pwm is None:
            raise ValueError("'bits' needs the pin, as 'adc' or 'pwm'")
        if not given:
            raise ValueError("a wire needs a pin or a function")
        return self

    @property
    def is_input(self) -> bool:
        return self.pwm is None and self.write is None

    @property
    def key(self) -> str:
        return next(key for key in (*_OF_INPUTS, *_OF_OUTPUTS) if getattr(self, key) is not None)

    @property
    def pins(self) -> list[int | str]:
        return [pin for pin in (self.adc, self.pwm, self.direction) if pin is not None]
