"""An identified plant as blocks: a soft sensor, which follows the plant from its inputs alone."""

from fnc.base.names import unused
from fnc.models.dynamic.blocks import Delay, Static, Sum
from fnc.models.dynamic.controller import Block, Command, Controller
from fnc.models.fuzzy import Input
from fnc.models.narx import Narx


def as_controller(model: Controller | Narx) -> Controller:
    if isinstance(model, Controller):
        return model
    names: list[str] = []
    for signal in (*model.inputs, *model.outputs):
        names.append(unused(signal.name, names))
    taps = {(number, 0): name for number, name in enumerate(names)}
    blocks: list[Block] = []
    for number, lag in sorted({(each.signal, each.lag) for each in model.regressors if each.lag}):
        newer = max(known for signal, known in taps if signal == number)
        taps[number, lag] = unused(f"{names[number]} lag {lag}", taps.values())
        # The output's own line starts at its initial value, or at the one that start is given.
        initial = model.rest[number] if number < len(model.inputs) else None
        of, steps = taps[number, newer], lag - newer
        blocks.append(Delay(name=taps[number, lag], of=of, steps=steps, initial=initial))
    of_rules = tuple(taps[each.signal, each.lag] for each in model.regressors)
    rules = Static(name=unused("rules", taps.values()), of=of_rules, model=model.system)
    output = model.outputs[0].model_dump() | {"name": names[-1]}
    low, high = model.outputs[0].range
    return Controller(
        name=model.name,
        period_s=model.period_s,
        inputs=tuple(
            Input(**signal.model_dump() | {"name": name})
            for signal, name in zip(model.inputs, names, strict=False)
        ),
        outputs=(Command(**output, initial=min(max(model.rest[-1], low), high), handover=False),),
        blocks=(*blocks, rules, Sum(name=names[-1], of={rules.name: 1})),
    )
