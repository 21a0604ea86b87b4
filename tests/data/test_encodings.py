"""Tables, models and projects are decoded in one place."""

import numpy as np
import pytest

import fnc
from fnc.base.errors import InputError
from fnc.data import read_table
from tests.formats.samples import FIS
from tests.support import ROOT

ROWS = "".join(f"{20 + n / 2},{n * n / 10}\n" for n in range(40))


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("cp1252", "temp °C,Höhe"),
        ("cp1252", "presión,año"),
        ("cp1252", "höjd,flöde"),
        ("gbk", "误差变化率,输出"),
        ("cp932", "モーター回転数①,トルク"),
        ("utf-8", "ток,水位"),
        ("utf-8", "BMI,MZ"),  # not the signatures of binary formats
        ("utf-16-le", "ток,Höhe"),
        ("utf-16-be", "ток,Höhe"),
    ],
)
def test_names_are_read_as_saved(tmp_path, encoding, header):
    (tmp_path / "log.csv").write_bytes(f"{header}\n{ROWS}".encode(encoding))
    assert list(read_table(tmp_path / "log.csv").names) == header.split(",")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["温度", "误差", "误差变化率", "湿度", "风速"]),
        ("cp932", ["温度", "おんど", "偏差", "トルク", "出力"]),
        ("cp1252", ["Größe", "mäßig", "posição", "créée", "T°C", "µ", "velocità"]),
        ("utf-8", ["é", "Δe", "温度"]),
        ("utf-16", ["上下", "Höhe"]),
        ("utf-16-be", ["上下", "Höhe"]),
    ],
)
def test_one_name_is_not_outweighed_by_a_design_s_keywords(tmp_path, encoding, names):
    for name in names:
        (tmp_path / "a.fis").write_bytes(FIS.replace("Name='u'", f"Name='{name}'").encode(encoding))
        assert fnc.load(tmp_path / "a.fis").outputs[0].name == name


def test_a_windows_table_trains(tmp_path):
    (tmp_path / "log.csv").write_bytes(f"temp (°C),Höhe\n{ROWS}".encode("cp1252"))
    training = fnc.train(tmp_path / "log.csv", inputs="temp", output="Höhe", terms=2, epochs=1)
    assert training.model.outputs[0].name == "Höhe"


def test_one_minus_sign_is_enough_to_show_utf_8(tmp_path):
    (tmp_path / "p.csv").write_text("heat,humidity\n−5,20\n18,20\n", encoding="utf-8")
    fan = ROOT / "examples" / "fan"
    np.testing.assert_equal(fnc.eval(fan, tmp_path / "p.csv"), fnc.eval(fan, [[-5, 20], [18, 20]]))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(tmp_path, encoding):
    text = "% a line of comment\n" * 20_000 + FIS.replace("Name='u'", "Name='Höhe'")
    (tmp_path / "late.fis").write_bytes(text.encode(encoding))
    assert fnc.load(tmp_path / "late.fis").outputs[0].name == "Höhe"


def test_a_binary_file_is_refused(tmp_path):
    (tmp_path / "log.csv").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=r"log\.csv: not a text file"):
        read_table(tmp_path / "log.csv")
