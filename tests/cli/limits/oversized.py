"""Files that are past one limit each."""

import io
import json
import zipfile

import numpy as np
import openpyxl
from scipy.io import savemat

RULE = "if x0 is t0 then y0 is t0"
DEEP_RULE = f"if {'(' * 500}x0 is t0{')' * 500} then y0 is t0"
LONG_RULE = f"if {'x0 is t0 and ' * 50_000}x0 is t0 then y0 is t0"


def _each(count, text):
    return "".join(text.replace("#", str(index)) for index in range(count))


def fis(inputs=1, outputs=1, terms=1, rules=1):
    shapes = "".join(f"MF{k + 1}='t{k}':'trimf',[0 1 2]\n" for k in range(terms))
    sections = [
        f"[{kind}{k + 1}]\nName='{kind}{k}'\nRange=[0 2]\n{shapes}"
        for kind, count in (("Input", inputs), ("Output", outputs))
        for k in range(count)
    ]
    system = (
        "[System]\nType='mamdani'\nAndMethod='min'\nOrMethod='max'\n"
        "ImpMethod='min'\nAggMethod='max'\nDefuzzMethod='centroid'\n"
    )
    rule = f"{'1 ' * inputs}, {'1 ' * outputs}(1) : 1\n"
    return f"{system}{''.join(sections)}[Rules]\n{rule * rules}"


def fll(inputs=1, outputs=1, terms=1, rules=1, rule=RULE):
    body = " range: 0 2\n" + _each(terms, " term: t# Triangle 0 1 2\n")
    return (
        "Engine: big\n"
        + "".join(f"InputVariable: x{k}\n{body}" for k in range(inputs))
        + "".join(
            f"OutputVariable: y{k}\n aggregation: Maximum\n defuzzifier: Centroid\n{body}"
            for k in range(outputs)
        )
        + "RuleBlock:\n conjunction: Minimum\n implication: Minimum\n"
        + f" rule: {rule}\n" * rules
    )


def fcl(inputs=1, outputs=1, terms=1, rules=1, rule=RULE):
    body = "RANGE := (0 .. 2);\n" + _each(terms, "TERM t# := (0, 0) (1, 1) (2, 0);\n")
    return (
        f"FUNCTION_BLOCK big\nVAR_INPUT {_each(inputs, 'x# : REAL; ')}END_VAR\n"
        f"VAR_OUTPUT {_each(outputs, 'y# : REAL; ')}END_VAR\n"
        + _each(inputs, f"FUZZIFY x#\n{body}END_FUZZIFY\n")
        + _each(outputs, f"DEFUZZIFY y#\n{body}METHOD : COG;\nEND_DEFUZZIFY\n")
        + "RULEBLOCK r\nAND : MIN;\nACCU : MAX;\n"
        + _each(rules, f"RULE # : {rule};\n")
        + "END_RULEBLOCK\nEND_FUNCTION_BLOCK\n"
    )


def native(inputs=1, outputs=1, terms=1, rules=1, depth=0):
    shapes = [{"name": f"t{k}", "shape": "tri", "params": [0, 1, 2]} for k in range(terms)]
    body = {"range": [0, 2], "terms": shapes}
    when = {"op": "is", "variable": 0, "term": 0}
    for _ in range(depth):
        when = {"op": "not", "part": when}
    model = {
        "kind": "fuzzy",
        "name": "big",
        "inputs": [body | {"name": f"x{k}"} for k in range(inputs)],
        "outputs": [body | {"name": f"y{k}", "method": "centroid"} for k in range(outputs)],
        "rules": [{"when": when, "then": [{"output": 0, "term": 0}]}] * rules,
    }
    return json.dumps({"format": "fnc-model", "version": 1, "model": model}, separators=",:")


def project(inputs=1, outputs=1, terms=2, rule="if x0 is T1 then y0 is T1"):
    body = f"# = {{ range = [0, 2], terms = {terms} }}\n"
    signals = _each(inputs, f"inputs.x{body}") + _each(outputs, f"outputs.y{body}")
    return f'[design]\nrules = ["{rule}"]\n{signals}'


def rule_table(side):
    return project(inputs=2, terms=side) + "table = '''\n" + ("T1 " * side + "\n") * side + "'''"


def workbook(last_cell="B2", padding=0):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active[last_cell] = 1
    book.save(saved)
    with (
        zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/padding.xml", "w") as member,
    ):
        for _ in range(padding):
            member.write(bytes(1_000_000))
    return saved.getvalue()


def matlab(rows, columns, in_struct=False):
    saved, zeros = io.BytesIO(), np.zeros((rows, columns), np.uint8)
    savemat(saved, {"log": {"x": zeros} if in_struct else zeros}, do_compression=True)
    return saved.getvalue()
