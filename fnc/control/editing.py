"""Rewiring a controller so that some of its numbers come from knobs."""

from collections.abc import Collection
from typing import Any

from fnc.models.dynamic.blocks import Limit, Product, Static, Sum
from fnc.models.dynamic.controller import Command, Controller
from fnc.models.dynamic.knobs import Knob, MovingLimits
from fnc.models.fuzzy import Condition, FuzzySystem, Input, Is, Not, Term
from fnc.models.kinds import StaticModel


class Editor:
    """Every signal keeps its name. What is added is named after its knob."""

    def __init__(self, model: Controller) -> None:
        self.model, self.knobs = model, list(model.knobs)
        self.blocks: list[Any] = list(model.blocks)
        self.limits = {each.of: each for each in model.moving_limits}
        self._rules = {b.name: b.name for b in model.blocks if isinstance(b, Static)}

    def edited(self) -> Controller:
        return self.model.replace(
            blocks=tuple(self.blocks),
            knobs=tuple(self.knobs),
            moving_limits=tuple(self.limits.values()),
        )

    def block(self, name: str) -> Any:
        return next(block for block in self.blocks if block.name == name)

    def put(self, name: str, *blocks: Any) -> None:
        """In place of the block of this name."""
        place = self.blocks.index(self.block(name))
        self.blocks[place : place + 1] = blocks

    def set_field(self, name: str, field: str, knob: Knob) -> None:
        self.put(name, self.block(name).replace(**{field: knob.signal}))

    def set_term(self, name: str, signal: str, knob: Knob) -> None:
        """The gain of one signal in a sum."""
        block, product = self.block(name), _product(knob, signal)
        others = {key: gain for key, gain in block.of.items() if key != signal}
        self.put(name, product, block.replace(of=others | {product.name: 1.0}))

    def set_offset(self, name: str, knob: Knob) -> None:
        block = self.block(name)
        self.put(name, block.replace(of=block.of | {knob.signal: 1.0}, offset=0.0))

    def scale_input(self, name: str, gain: float, knob: Knob) -> None:
        """An integrator's gain becomes `gain` times the knob."""
        block = self.block(name)
        product = _product(knob, block.of, name)
        self.put(name, product, block.replace(of=product.name, gain=gain))

    def scale_output(self, name: str, knob: Knob, **changes: Any) -> None:
        plain = self.block(name).replace(name=f"{name} without {knob.name}", **changes)
        self.put(name, plain, Product(name=name, of=(knob.signal, plain.name)))

    def scale_sum(self, name: str, kept: Collection[str], rest: float | None, knob: Knob) -> None:
        """All but the `kept` terms, about the value `rest`; or with None, not the offset either."""
        block = self.block(name)
        rest = block.offset if rest is None else rest
        scaled = {key: gain for key, gain in block.of.items() if key not in kept}
        part = Sum(name=f"{name} without {knob.name}", of=scaled, offset=block.offset - rest)
        product = _product(knob, part.name)
        others = {key: gain for key, gain in block.of.items() if key in kept}
        self.put(name, part, product, block.replace(of=others | {product.name: 1.0}, offset=rest))

    def set_limit(self, name: str, is_upper: bool, signal: str) -> None:
        old = self.limits.get(name, MovingLimits(of=name))
        self.limits[name] = old.replace(**{"at_most" if is_upper else "at_least": signal})

    def set_constant(self, name: str, output: int, term: int, knob: Knob) -> None:
        """A Sugeno output is linear in a constant. A further output gives that constant's share."""
        block, system = self._system(name)
        if block.name == name:
            block, system = self._behind_sums(block)
        own, total = system.outputs[output], f"{self._signals(name)[output]} (sum)"
        terms = [
            Term(name=each.name, shape="constant", params=(float(k == term),))
            for k, each in enumerate(own.terms)
        ]
        most = sum(c.term == term for _, c in system.conclusions(output))
        share = own.replace(
            name=f"share of {knob.name}",
            terms=tuple(terms),
            range=(0, max(most, 1) if own.method == "weighted_sum" else 1),
            **{"default": 0.0, "clamp": True, "counts": None, "full_scale": None, "unit": ""},
        )
        added = {"output": len(system.outputs)}
        rules = [
            r.replace(then=(*r.then, *(c.replace(**added) for c in r.then if c.output == output)))
            for r in system.rules
        ]
        system = system.replace(outputs=(*system.outputs, share), rules=tuple(rules))
        before = block.signals[output]
        self.put(block.name, block := block.replace(model=system))
        was = own.terms[term].params[0]
        change = Sum(name=f"change in {knob.name}", of={knob.signal: 1.0}, offset=-was)
        product = Product(name=f"by {knob.name}", of=(change.name, block.signals[-1]))
        gains = {k: g for k, g in self.block(total).of.items() if k != before}
        gains |= {block.signals[output]: 1.0, product.name: 1.0}
        self.put(total, change, product, Sum(name=total, of=gains))

    def set_position(self, name: str, variable: int, term: str, now: float, knob: Knob) -> None:
        """A term that has moved is the old one on a moved input, so it gets an input of its own."""
        block, system = self._system(name)
        old, new = system.inputs[variable], len(system.inputs)
        index = [each.name for each in old.terms].index(term)

        def moved(when: Condition) -> Condition:
            if isinstance(when, Not):
                return when.replace(part=moved(when.part))
            if not isinstance(when, Is):
                return when.replace(parts=tuple(map(moved, when.parts)))
            if when.of_output or when.variable != variable or when.term < index:
                return when
            if when.term == index:
                return when.replace(variable=new, term=0)
            return when.replace(term=when.term - 1)

        def widened(each: Term) -> Term:
            *factors, constant = each.params or (0.0,)
            is_plane = each.shape == "linear"
            return each.replace(params=(*factors, 0.0, constant)) if is_plane else each

        inputs = [*system.inputs]
        inputs.append(Input(name=f"for {knob.name}", range=old.range, terms=(old.terms[index],)))
        inputs[variable] = old.replace(terms=old.terms[:index] + old.terms[index + 1 :])
        system = system.replace(
            inputs=tuple(inputs),
            outputs=tuple(o.replace(terms=tuple(map(widened, o.terms))) for o in system.outputs),
            rules=tuple(rule.replace(when=moved(rule.when)) for rule in system.rules),
            trends=(),
        )
        held = Limit(name=f"input of {knob.name}", of=block.of[variable], range=old.range)
        shifted = Sum(name=f"for {knob.name}", of={held.name: 1.0, knob.signal: -1.0}, offset=now)
        self.put(
            block.name, held, shifted, block.replace(of=(*block.of, shifted.name), model=system)
        )

    def _system(self, name: str) -> tuple[Static, FuzzySystem]:
        block = self.block(self._rules[name])
        return block, block.model

    def _signals(self, name: str) -> list[str]:
        """As the block first gave them."""
        return next(
            b for b in self.model.blocks if isinstance(b, Static) and b.name == name
        ).signals

    def _behind_sums(self, block: Static) -> tuple[Static, FuzzySystem]:
        """Each output then passes through a sum, and only after that through its clamp."""
        system = self._system(block.name)[1]
        outputs = tuple(each.replace(clamp=False) for each in system.outputs)
        inner = block.replace(
            name=f"{block.name} (first)", model=system.replace(outputs=outputs, trends=())
        )
        after: list[Any] = []
        for output, name, source in zip(system.outputs, block.signals, inner.signals, strict=True):
            after.append(total := Sum(name=f"{name} (sum)", of={source: 1.0}))
            if output.clamp:
                after.append(Limit(name=name, of=total.name, range=output.range))
            else:
                after.append(Sum(name=name, of={total.name: 1.0}))
        self.put(block.name, inner, *after)
        self._rules[block.name] = inner.name
        return self._system(block.name)


def _product(knob: Knob, signal: str, reader: str = "") -> Product:
    return Product(name=f"{knob.name} times {reader or signal}", of=(knob.signal, signal))


def as_controller(model: StaticModel) -> Controller:
    """A static model has no state to keep knobs in, so it becomes the one block of a controller."""
    inside = {"valid": None, "safe": None, "wire": None}
    inner = model.replace(
        inputs=tuple(each.replace(**inside) for each in model.inputs),
        outputs=tuple(each.replace(**inside) for each in model.outputs),
    )
    rules = Static(name="(rules)", of=tuple(each.name for each in model.inputs), model=inner)
    ports = [{key: x for key, x in o if key in Command.model_fields} for o in model.outputs]
    pairs = zip(model.outputs, rules.signals, strict=True)
    return Controller(
        name=model.name,
        inputs=tuple(Input(**dict(each) | {"terms": ()}) for each in model.inputs),
        outputs=tuple(Command(**port, handover=False) for port in ports),
        blocks=(rules, *(Sum(name=output.name, of={signal: 1.0}) for output, signal in pairs)),
    )
