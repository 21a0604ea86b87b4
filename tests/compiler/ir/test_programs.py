"""Random programs mean the same in every form. Set FNC_TEST_SEEDS to try more of them."""

import os

import pytest

from fnc.compiler.ir.expressions import Condition, Op
from fnc.compiler.ir.intervals import RULES
from fnc.compiler.ir.program import Statement, nodes, operands, statements
from fnc.compiler.ir.simplify import simplified
from tests.compiler.ir.forms import assert_all_forms_agree
from tests.compiler.ir.generator import random_program
from tests.compiler.ir.interpreter import MEANINGS

PARTS = 40  # as many as fit an ATmega2560 under UBSan, with room to spare


@pytest.mark.parametrize("seed", range(int(os.environ.get("FNC_TEST_SEEDS", 4))))
def test_every_form_agrees(seed, tmp_path):
    assert_all_forms_agree(random_program(seed, PARTS, has_memory=seed % 2 == 1), tmp_path)


def test_every_operation_and_statement_reaches_the_c():
    program, _ = simplified(random_program(0, PARTS, has_memory=False))
    found = [each for function in program.functions.values() for each in statements(function.body)]
    used = nodes(root for statement in found for root in operands(statement))
    names = {node.name for node in used if isinstance(node, Op | Condition)}
    assert names == RULES.keys() == MEANINGS.keys()
    kinds = {kind.__name__ for kind in Statement.__args__} - {"Comment"}
    assert {type(statement).__name__ for statement in found} == kinds
