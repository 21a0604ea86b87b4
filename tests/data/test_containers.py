import zipfile

import numpy as np
import openpyxl
import pytest
from scipy.io import savemat

from fnc.base.errors import InputError
from fnc.data import read_table
from tests.support import shared

VALUES = np.array([[0.86, 6.16], [0.8, 4.061], [1 / 3, 1303.5], [1.0, 8.0]])
COLUMNS = {"stage": VALUES[:, 0], "flow": VALUES[:, 1]}


class Frame:
    """As much of a pandas or polars frame as the reader uses."""

    columns = tuple(COLUMNS)

    def __getitem__(self, name):
        return COLUMNS[name]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def same(table, selectors=("stage", "flow")):
    return np.allclose(table.columns(selectors), VALUES, rtol=1e-15, atol=0)


@pytest.mark.parametrize(
    "data", [COLUMNS, Frame(), np.rec.fromarrays(VALUES.T, names="stage,flow")]
)
def test_named_columns_in_memory(data):
    assert same(read_table(data))


def test_an_array_has_no_header():
    assert read_table(VALUES).names is None
    assert same(read_table(VALUES.tolist()), [1, 2])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": [1, np.nan]}, "row 1, column 'a': 'nan'"),
        ({"a": [1, None]}, "row 1, column 'a': 'None'"),
        ({"a": [1j, 2]}, "row 0, column 'a'"),
        (np.ma.array([1, 2], mask=[0, 1]), "row 1, column 1"),
        ({"a": [1, 2], "b": [1]}, "'b' has 1 rows, but 'a' has 2"),
        ([[1, 2], [3]], "differ in length"),
        (np.zeros((2, 2, 2)), "shape"),
        ({}, "no rows"),
    ],
)
def test_bad_arrays(data, message):
    with pytest.raises(InputError, match=message):
        read_table(data).columns([1])


def test_a_workbook_with_a_title_units_and_notes(tmp_path):
    rows = [["Gaugings"], [], ["Stage", "Flow"], ["m", "l/s"], *VALUES.tolist()]
    path = workbook(tmp_path / "a.xlsx", notes=[["Year", 2027]], data=[[None, *r] for r in rows])
    assert same(read_table(path))
    assert read_table(path).units == ("m", "l/s")


def test_two_sheets_of_data_need_a_choice(tmp_path):
    rows = [["stage", "flow"], *VALUES.tolist()]
    path = workbook(tmp_path / "a.xlsx", first=[*rows, [1, "dry"]], second=rows)
    with pytest.raises(InputError, match=r"a\.xlsx#first"):
        read_table(path)
    assert same(read_table(f"{path}#second"))
    with pytest.raises(InputError, match="first: row 6, column 'flow': 'dry'"):
        read_table(f"{path}#first").columns(["flow"])


def test_a_vast_empty_area_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ1000000"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize("variables", [COLUMNS | {"Ts": 0.1, "gains": [1, 2]}, {"log": COLUMNS}])
def test_matlab_vectors_and_structs(tmp_path, variables):
    savemat(tmp_path / "a.mat", variables)
    assert same(read_table(tmp_path / "a.mat"))


def test_a_matlab_matrix_beside_a_vector_of_its_length(tmp_path):
    savemat(tmp_path / "a.mat", {"X": VALUES[:, [0, 0]], "y": VALUES[:, 1]})
    assert same(read_table(tmp_path / "a.mat"), ["X_2", "y"])


def test_two_matlab_matrices_need_a_choice(tmp_path):
    savemat(tmp_path / "a.mat", {"train": VALUES, "check": 2 * VALUES})
    with pytest.raises(InputError, match="more than one variable"):
        read_table(tmp_path / "a.mat")
    assert same(read_table(tmp_path / "a.mat#train"), [1, 2])


def test_short_vectors_beside_a_matlab_matrix_are_settings(tmp_path):
    savemat(tmp_path / "a.mat", {"log": VALUES, "num": [1, 2], "den": [3, 4]})
    assert same(read_table(tmp_path / "a.mat"), [1, 2])


@pytest.mark.parametrize("name", ["a.xlsx", "a.mat"])
def test_damaged_files(tmp_path, name):
    (tmp_path / name).write_bytes(b"damaged" * 50)
    with pytest.raises(InputError, match=f"{name}: cannot read it as"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "shape", "period"),
    [
        ("concrete.xls", (1030, 9), None),
        ("iddata-beside-vectors.mat", (2010, 3), 0.005),
        ("iddata-beside-vectors.mat#val", (402, 2), 0.005),
        ("workspace-with-objects.mat#Training", (84, 7), None),
    ],
)
def test_files_as_people_saved_them(name, shape, period):
    table = read_table(shared("logs/as-saved") / name)
    assert table.values.shape == shape and np.isfinite(table.values).all()
    assert table.period == period and table.pick_rows("::2").period == (period and 2 * period)


def test_a_struct_within_a_struct_is_named_by_its_path(tmp_path):
    run = {"stage": VALUES[:, 0], "flow": VALUES[:, 1]}
    savemat(tmp_path / "a.mat", {"logs": {"up": run, "down": run}})
    assert same(read_table(tmp_path / "a.mat#logs.down"))
    with pytest.raises(InputError, match=r"a\.mat#logs\.up"):
        read_table(tmp_path / "a.mat")


def test_an_iddata_gives_names_units_and_its_period(tmp_path):
    record = {"InputData": VALUES[:, 0], "OutputData": VALUES[:, 1], "Ts": 2, "TimeUnit": "minutes"}
    names = {"InputName": "stage", "OutputName": "flow", "InputUnit": "m"}
    savemat(tmp_path / "a.mat", {"data": record | names})
    table = read_table(tmp_path / "a.mat")
    assert same(table) and table.period == 120 and table.units == ("m", "")


def open_document(path, rows):
    spaces = (
        f'xmlns:{k}="urn:oasis:names:tc:opendocument:xmlns:{k}:1.0"' for k in ("office", "table")
    )
    sheet = f'<table:table table:name="log">{rows}</table:table>'
    sheet = f"<office:spreadsheet>{sheet}</office:spreadsheet>"
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body>{sheet}</office:body>"
            "</office:document-content>",
        )
    return path


def test_an_open_document_sheet_and_its_limit(tmp_path):
    def row(values, times=1):
        cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
        cells = "".join(map(cell.format, values))
        return f'<table:table-row table:number-rows-repeated="{times}">{cells}</table:table-row>'

    rows = "".join(map(row, VALUES.tolist()))
    assert same(read_table(open_document(tmp_path / "a.ods", rows + row([], 10**6))), [1, 2])
    with pytest.raises(InputError, match="limit"):
        read_table(open_document(tmp_path / "a.ods", row([1, 2], 10**9)))
