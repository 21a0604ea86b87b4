import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fnc.base.errors import InputError
from fnc.data import limits, read_table
from tests.support import shared

VALUES = [[0.86, 6.16], [0.8, 4.061], [-0.57, 1303.5], [1.0, 8.0]]


def body(template, decimal="."):
    cells = [[str(value).replace(".", decimal) for value in row] for row in VALUES]
    return "".join(template.format(*row, n=n, m=n + 1) + "\n" for n, row in enumerate(cells))


CLEAN = "stage,flow\n" + body("{},{}")
SAME = {
    "clean": CLEAN,
    "semicolons": "stage;flow\n" + body("{};{}", ","),
    "quoted decimal commas": "stage,flow\n" + body('"{}","{}"', ","),
    "tabs": "stage\tflow\n" + body("{}\t{}", ","),
    "aligned": "  stage      flow\n" + body("{:>7} {:>9}"),
    "aligned with units": "stage (m)  flow (m3/s)\n-----  ----\n" + body("{:<9}  {}"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Gaugings, station 4\n\nSample rate,1000\n" + CLEAN,
    "title of two cells": "River gaugings,Spring\n" + CLEAN,
    "excel hint": "sep=;\nstage;flow\n" + body("{};{}"),
    "units row": "stage,flow\nm,m³/s\n" + body("{},{}"),
    "bracketed units row": "stage,flow\n[furlong],(firkin/fortnight)\n" + body("{},{}"),
    "blank rows": "\nstage,flow\n,\n" + body("{},{}\n\n , "),
    "trailing separators": "stage,flow,\n" + body("{},{},"),
    "pandas index": ",stage,flow\n" + body("{n},{},{}"),
    "row names": '"stage" "flow"\n' + body('"{m}" {} {}'),
    "another case": "STAGE, Flow\n" + body("{}, {}"),
    "savetxt": "# stage flow\n" + body("{} {}"),
    "comments": "# by hand\nstage,flow\n" + body("{},{}\n# checked"),
    "notes": "note,stage,flow\n" + body('"wet, and\nwindy",{},{}'),
    "inches": "note,stage,flow\n" + body('5" pipe,{},{}'),
    "thousands": CLEAN.replace("1303.5", '"1,303.5"').replace("-", "−"),
    "serial monitor": "10:00:00.001 -> Ready\n10:00:00.002 -> stage,flow\n"
    + body("10:00:0{n}.500 -> {},{}"),
    "serial plotter": "Booting\n" + body("10:00:0{n}.500 -> stage:{},flow:{}"),
    "labels": body("stage = {}\tflow = {}"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", rows=None):
        (tmp_path / "log.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "log.csv", rows)

    return read


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_numbers(read, form):
    assert read(SAME[form]).columns(["stage", "flow"]).tolist() == VALUES


def test_readings_may_say_nan_but_may_not_be_blank(read):
    text, right = "a;b\n1,5;nan\nNaN;2\n−inf;3\n4;\n", [[1.5, np.nan], [np.nan, 2], [-np.inf, 3]]
    for table in (
        read(text, rows=":3"),
        read_table(dict(zip("ab", np.array(right).T, strict=True))),
    ):
        np.testing.assert_equal(table.inputs(["a", "b"], readings=True), right)
        with pytest.raises(InputError, match="column 'b'"):
            table.inputs(["a", "b"])
    with pytest.raises(InputError, match=r"line 5, column 'b': the cell is empty$"):
        read(text).inputs(["a", "b"], readings=True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encodings(read, encoding):
    table = read(CLEAN.replace("stage", "στάθμη"), encoding)
    assert table.columns(["ΣΤΆΘΜΗ", 2]).tolist() == VALUES


@pytest.mark.parametrize("header", ["stage (m),flow [l/s]", "stage,flow\nm,l/s"])
def test_units(read, header):
    table = read(header + "\n" + body("{},{}"))
    assert (table.names, table.units) == (("stage", "flow"), ("m", "l/s"))
    assert table.index("Stage (m)") == 0


def test_subscripts_and_lags_stay_in_names(read):
    assert read("x[0],x[1],y(t-1)\n1.5,2,3\n").names == ("x[0]", "x[1]", "y(t-1)")


@pytest.mark.parametrize("top", ["", "River gaugings\n", "% exported\n"])
def test_no_header(read, top):
    table = read(top + body("{},{}"))
    assert table.names is None
    assert table.inputs(["a", "b"]).tolist() == VALUES
    assert table.name(2) == "column_2"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("6.16", "high"), "line 2, column 'flow': 'high' is not a number"),
        (CLEAN.replace("0.86,6.16", "NaN,NaN"), "line 2, column 'stage': 'NaN'"),
        (CLEAN.replace("0.86,6.16", "ERR,ERR"), "line 2, column 'stage': 'ERR'"),
        (CLEAN.replace("8.0", ""), "line 5, column 'flow': the cell is empty"),
        (CLEAN.replace("8.0", "1e999"), "not a finite number"),
        (CLEAN.replace("8.0", "8_0"), "'8_0' is not a number"),
        (CLEAN.replace("4.061", "4,061"), "line 3.*expected 2 cells, but found 3"),
        (CLEAN.replace("0.8,", ""), "line 3.*expected 2 cells, but found 1"),
        (CLEAN.replace("4.061", '"4,061"'), "could be 4.061 or 4061"),
        (CLEAN.replace("4.061", '"4.061'), "line 3: a quotation mark is never closed"),
        (CLEAN + CLEAN, "line 6, column 'stage': 'stage' is not a number"),
        ("stage,flow\n" + body("{},{}", ","), "If commas are decimal marks"),
        ("stage,flow,stage\n" + body("{0},{1},{0}"), "could be column 1 or 3"),
        (CLEAN.replace("stage", "stoge"), "no column 'stage': did you mean 'stoge'"),
        (body("{},{}"), "there is no header"),
        ("age:0.1\n" + body("stage:{} flow:{}") + "flow:1\n", "line 6"),
        ("stage,flow\n", "no rows of numbers"),
        ("", "no rows of numbers"),
        ("1," * 60_000, "longer than the limit"),
        ("1," * 2000, "1,000 columns"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_input_names_the_place_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        read(text).columns(["stage", "flow"])


def test_only_the_chosen_cells_must_be_numbers(read):
    table = read("when,stage,flow\n" + body("2027-01-0{m} 10:00,{},{}") + "Total,,\n", rows=":-1")
    assert table.columns(["stage", "flow"]).tolist() == VALUES


@pytest.mark.parametrize(("rows", "part"), [("1:3", [1, 2]), ("2:", [2, 3]), ("1::2", [1, 3])])
def test_rows(read, rows, part):
    assert read(CLEAN, rows=rows).columns([1, 2]).tolist() == [VALUES[k] for k in part]


@pytest.mark.parametrize("rows", ["3", "a:b", "::0", "9:", "1:2:3:4"])
def test_bad_rows(read, rows):
    with pytest.raises(InputError, match="rows"):
        read(CLEAN, rows=rows)


def test_an_index_column_is_never_taken_for_an_input(read):
    with pytest.raises(InputError, match="may count the rows"):
        read(body("{n},{},{}")).inputs(["a", "b"])


def test_a_late_fault_keeps_its_line_number(read):
    with pytest.raises(InputError, match="line 2003, column 'b'"):
        read("a,b\n\n" + "1.5,2\n" * 2000 + "1,x\n").columns(["b"])


def test_the_limit_on_rows(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="limit of 3 rows"):
        read(CLEAN)


@given(st.text(alphabet='012.,;\t "\n\r-ea:#', max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        table = read_table(path)
        assert np.isfinite(table.columns(range(1, table.width + 1))).all()
    except InputError as error:
        assert "any.csv" in str(error)


@pytest.mark.parametrize(
    ("name", "columns", "rows", "last"),
    [
        ("ball-and-beam.csv", ["u", "y"], 1000, [-0.01865322, -0.006106497]),
        ("cascaded-tanks.csv", ["uEst", "yVal"], 1024, [3.2615, 3.7179]),
        ("hair-dryer.dat", [1, 2], 1000, [6.41, 4.6830789]),
        ("heat-exchanger.csv", ["q", "th"], 4000, [0.66734848, 95.5231]),
        ("mackey-glass.dat", [1, 2], 1201, [1200, 0.98386]),
        ("motor-run1.csv", ["pwm", "speed"], 30000, [-38.9, -61.206]),
        ("motor-run2.csv", ["pwm", "speed"], 30000, [77.4, 135.3]),
        ("river.csv", ["stage", "discharge"], 150, [0.86, 4.84]),
        ("silverbox.csv", ["V1", "V2"], 131072, [0.0096732, -0.0072247]),
        ("tclab-step.csv", ["Q1", "T1"], 801, [50, 55.38]),
    ],
)
def test_real_logs(name, columns, rows, last):
    values = read_table(shared(f"logs/{name}")).columns(columns)
    assert (len(values), values[-1].tolist()) == (rows, last)


def test_a_unit_in_full_width_brackets_is_no_part_of_the_name(read):
    assert read(CLEAN.replace("stage", "水位（m）")).columns(["水位", "flow"]).tolist() == VALUES
