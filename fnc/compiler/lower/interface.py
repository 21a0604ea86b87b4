"""Wraps a lowered model in the entry points of the C interface."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

from fnc.base.names import identifiers
from fnc.compiler.ir.builder import Builder
from fnc.compiler.ir.expressions import Condition, Ref
from fnc.compiler.ir.program import Program, Storage
from fnc.compiler.lower.context import Context, Delivered, flag
from fnc.compiler.lower.modulo import modulo
from fnc.compiler.lower.plan import Plan
from fnc.compiler.lower.quantity import Quantity
from fnc.compiler.ports import INPUT_CLAMPED, INPUT_FAULT, Port, as_inputs, as_output, input_port
from fnc.models.fuzzy import Input
from fnc.models.kinds import Model
from fnc.models.shapes import singleton_at
from fnc.models.signals import Signal

_NOTES = {
    "eval": "Computes the outputs. Returns 0, or flags.",
    "step": "Computes the outputs for the next sample. Returns 0, or flags.",
    "init": "Call once, before the first step.",
    "start": "Optional, in place of init: takes over from the outputs `now` without a bump.",
}


@dataclass(frozen=True)
class Derivation:
    """How a lowering worked out each output and each word of the state."""

    program: Program  # before it is simplified
    outputs: list[Delivered]
    stored: list[tuple[object, float]]


@dataclass(frozen=True)
class Lowered:
    program: Program
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    stages: tuple[object, ...] = ()  # what `explain` can read
    derivation: Derivation | None = None  # a program that was read from a file has none


def fields_of(model: Model) -> list[str]:
    return identifiers(signal.name for signal in (*model.inputs, *model.outputs))


def input_ports(model: Model) -> tuple[Port, ...]:
    pairs = zip(model.inputs, fields_of(model), strict=False)
    ports = [input_port(signal, field, anchors(signal)) for signal, field in pairs]
    return as_inputs(model.inputs, ports)


def anchors(signal: Signal) -> list[float]:
    """Where an input's zero-width terms stand."""
    terms = signal.terms if isinstance(signal, Input) else ()
    return [x for x in map(singleton_at, terms) if x is not None]


def lower(model: Model, plan: Plan) -> Lowered:
    b, inputs = Builder(), input_ports(model)
    main = "step" if model.has_memory else "eval"
    with b.entry(main, _NOTES[main]) as entry:
        flags = b.shared("flags", initial=0)
        entry.result = flags
        context = Context(b, plan, flags)
        codes = [b.shared(port.field, initial=_member(b, "in", port)) for port in inputs]
        with b.when(reduce(or_, map(_has_failed, codes, inputs))):
            b.set(flags, flag(INPUT_FAULT))
        with b.when(flags.equals(0)):
            values = [_in_range(context, *pair) for pair in zip(codes, inputs, strict=True)]
            results = context.lower(model, values, fields_of(model))
            outputs = tuple(map(as_output, model.outputs, (each.port for each in results)))
            members = [_member(b, "out", port) for port in outputs]
            for member, result in zip(members, results, strict=True):
                b.set(member, result.code)
        with b.otherwise():
            b.comment("A sensor has failed: the outputs are safe, and nothing else changes.")
            for member, port in zip(members, outputs, strict=True):
                b.set(member, port.safe_code)
        for finish in context.on_end:
            finish(members, outputs)
    if model.has_memory:
        with b.entry("init", _NOTES["init"]):
            for action in (*context.on_first_init, *context.on_init):
                action()
        with b.entry("start", _NOTES["start"]):
            now = [_member(b, "now", port) for port in outputs]
            for start in context.on_start:
                start(now)
    program = b.program()
    derivation = Derivation(program, results, context.stored)
    return Lowered(program, inputs, outputs, tuple(context.stages), derivation)


def _member(b: Builder, storage: Storage, port: Port) -> Ref:
    unit = f" {port.unit}" if port.unit else ""
    offset = f" {'-' if port.offset < 0 else '+'} {abs(port.offset):.9g}" if port.offset else ""
    note = f"{port.name} = code * {port.scale:.9g}{offset}, from {port.min:g} to {port.max:g}{unit}"
    if port.is_counter:
        note = f"{port.name} = count * {port.scale:.9g}{unit}; any count, and it may roll over"
    elif port.modulus:
        note += f", which is one turn of {port.modulus} codes; other codes are wrapped"
    if port.safe is not None and not port.min <= port.safe <= port.max:
        note += f"; {port.safe:g}{unit} while a sensor has failed"
    return b.member(storage, port.field, port.limits, note)


def _has_failed(code: Ref, port: Port) -> Condition:
    return (code < port.sound_codes[0]) | (code > port.sound_codes[1])


def _in_range(context: Context, code: Ref, port: Port) -> Quantity:
    if port.is_counter:
        return Quantity.of_port(code, port)
    if port.modulus:
        b, turn = context.b, (port.first_code, port.modulus)
        code = b.let(f"{port.field}_wrapped", modulo(b, port.field, code, port.sound_codes, *turn))
    else:
        context.limit(code, *port.working_codes, INPUT_CLAMPED)
    return Quantity.of_port(code, port)
