"""What fnc.toml says of pins, and what is refused before anything is driven."""

import pytest

import fnc
from fnc.commissioning.writing_back import write_back
from fnc.project import obtain, read_project
from tests.commissioning.support import HEATER, PID, project
from tests.compiler.library.test_sketch import LINE, generated, ran

SIGNED = LINE.replace("[0, 100], terms", "[-100, 100], terms")
OWN = """void beginWiring() { pinMode(2, OUTPUT); }
float probe() { return analogRead(A3) == 1023 ? NAN : analogRead(A3) / 100.0F; }
void valve(float percent) { analogWrite(42, (int)(percent + 0.5F)); }
"""


def test_a_direction_pin_changes_only_while_the_drive_is_off(tmp_path):
    folder = generated(f'{SIGNED}x.adc = "A2"\ny = {{ pwm = 6, direction = 7 }}', tmp_path)
    found = ran(folder, [(0, 0, x) for x in (1023, 256, 0, 767)], tmp_path)
    assert [*zip(found.pins, found.duties, strict=True)] == [
        *[(6, 0), (6, 255)],
        *[(6, 0), (7, 1), (6, 127), (6, 255)],
        *[(6, 0), (7, 0), (6, 127)],
    ]


@pytest.mark.parametrize("counts", [[255, 0], [255, -255], [0, 255]])
def test_a_direction_pin_takes_only_signed_counts(counts, tmp_path):
    text = f"{SIGNED}y = {{ pwm = 6, direction = 7, counts = %s }}"
    with pytest.raises(fnc.InputError, match="counts are signed duties"):
        generated(text % counts, tmp_path)
    assert ran(generated(text % [-255, 255], tmp_path), [1023], tmp_path).duties == [0, 255]


def test_bits_set_the_converters(tmp_path):
    text = f'{LINE}x = {{ adc = "A0", bits = 12 }}\ny = {{ pwm = 3, bits = 10 }}'
    found = ran(generated(text, tmp_path), [4095, 1024], tmp_path)
    assert (found.duties, found.messages) == ([0, 1023, 256], ["reads 12 bits", "writes 10 bits"])


def test_a_pin_with_no_pwm_is_never_driven(tmp_path):
    text = LINE.replace("outputs.y", "outputs.z = { range = [0, 1], terms = 2 }\noutputs.y")
    text = text.replace('y is T2"', 'y is T2 and z is T2"')
    found = ran(generated(f"{text}y.pwm = 8", tmp_path), [1023] * 3, tmp_path)
    assert (set(found.pins), set(found.duties)) == ({9}, {0})
    assert found.messages == ["A pin has no PWM on this board: the outputs are safe"]


def test_the_users_functions_serve_and_survive_generating_again(tmp_path):
    text = f'{LINE}x.read = "probe"\ny = {{ write = "valve", safe = 7 }}'
    with pytest.raises(fnc.InputError, match=r"wiring.h.*probe\(\), valve\(\) and beginWiring"):
        generated(text, tmp_path)
    (tmp_path / "wiring.h").write_text(OWN, encoding="utf-8")
    folder = generated(text, tmp_path)
    fnc.generate(folder / "reference/model.json", folder, name="m")
    assert ran(folder, [(0, 0, 0, 250), (0, 0, 0, 1023)], tmp_path).duties == [7, 25, 7]


@pytest.mark.parametrize(
    ("signals", "message"),
    [
        ("x.pwm = 9", "'pwm' is only for outputs"),
        ("y.setpoint = 1", "'setpoint' is only for inputs"),
        ('x.adc = "A0); evil("', "is no pin"),
        ("x.adc = true", "adc"),
        ('x.read = "f(); g"', "not the name of a function"),
        ('x = { adc = 0, read = "f" }', "not both"),
        ("y.direction = 4", "needs 'pwm'"),
        ("y = { pwm = 9, direction = 9 }", "pin 9 is given twice"),
        ("x.setpoint = 11", "outside 0 to 10"),
    ],
)
def test_bad_wiring_is_refused(signals, message, tmp_path):
    with pytest.raises(fnc.InputError, match=message):
        generated(LINE + signals, tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("limits = [0, 90]", "", "state the least and the most"),
        ("limits = [0, 90]", "limits = [0, 120]", "full scale of only 0 to 100"),
        ("limits = [0, 90]", "limits = [0.1, 0.3]", "fewer than two duties"),
        ("limits = [0, 90]", "limits.comand = [0, 90]", "did you mean 'command'"),
        (", valid = [5, 260]", "", "within which the plant is safe"),
        ("valid = [5, 260]", "valid = [0, 500]", "no reading can leave its window"),
        ("full_scale = [0, 500], ", "", "give its full_scale"),
        ("full_scale = [0, 100], safe = 0", "full_scale = [-100, 100], safe = 101", "outside"),
        ("pwm = 10", "pwm = 8", "pin 8 cannot serve 'command'"),
        ("pwm = 10, ", "", "needs a sensor and an actuator"),
    ],
)
def test_an_experiment_needs_its_limits(old, new, message, tmp_path):
    with pytest.raises(fnc.InputError, match=message):
        fnc.record(project(tmp_path, HEATER.replace(old, new)), simulate=True)
    assert not (tmp_path / "log.csv").exists()


def test_a_closed_loop_experiment_refuses_limits_that_the_controller_passes(tmp_path):
    fnc.generate(project(tmp_path, HEATER.replace("[0, 90]", "[10, 60]") + PID), tmp_path / "build")
    with pytest.raises(fnc.InputError, match="from 0 to 80, and nothing holds it to 10 to 60"):
        fnc.record(tmp_path, closed_loop=True, simulate=True)


def test_nothing_of_the_users_is_replaced(tmp_path):
    (project(tmp_path) / "log.csv").write_text("mine")
    with pytest.raises(fnc.InputError, match="replaces no log"):
        fnc.record(tmp_path, simulate=True)
    for _ in range(2):
        fnc.record(tmp_path, dry_run=True)
    with (tmp_path / "Record/Record.ino").open("a") as file:
        file.write("// mine")
    with pytest.raises(fnc.InputError, match="not as fnc wrote it"):
        fnc.record(tmp_path, dry_run=True)


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ("kp=2.5", "may be 0.5 to 2"),
        ("max=90", "'command.max' may be 20 to 80"),
        ("kp=nan", "not a number"),
        ("ki=1", "cannot be set"),
        ("9: halt", "after the run has ended"),
        ("pull", "only for a simulated board"),
        ("sav", "did you mean 'save'"),
    ],
)
def test_a_bad_order_is_refused_before_the_port_is_opened(order, message, built_pid):
    with pytest.raises(fnc.InputError, match=message):
        fnc.monitor(built_pid, port=str(built_pid / "no-port"), do=order, duration_s=5)


@pytest.fixture(scope="module")
def built_pid(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("pid"), HEATER + PID)
    fnc.generate(folder, folder / "build")
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "table",
    [
        "[calibration]\ncommand.max = [20, 80]\nkp = [0.5, 2]\n",
        '[calibration]\n"command.max" = { range = [20, 80], value = 30 }\nkp = [\n0.5,\n2]\n',
        "[calibration]\nkp = [0.5, 2]\n[calibration.command.max]\nrange = [20, 80]\n",
        "[calibration]\ncommand.max = [20, 80]\nkp = [0.5, 2]\ncommand.min = [0, 9]\n",
    ],
)
def test_writing_back_changes_only_the_values(table, encoding, tmp_path):
    head = f"# 20 °C à l'arrêt\n{HEATER}{PID[: PID.index('[calibration]')]}".replace("\n", "\r\n")
    (file := tmp_path / "fnc.toml").write_bytes((head + table).encode(encoding))
    write_back(file, {"kp": 1.5, "command.max": 55.0})
    assert file.read_bytes().startswith(head.encode())
    values = {knob.name: knob.value for knob in obtain(read_project(file)).model.knobs}
    assert values.items() >= {"kp": 1.5, "command.max": 55}.items()


def test_a_build_older_than_its_project_is_not_uploaded(tmp_path):
    folder = project(tmp_path, HEATER + PID)
    fnc.generate(folder, folder / "build")
    (folder / "fnc.toml").write_text(HEATER.replace("260", "200") + PID)
    with pytest.raises(fnc.InputError, match="build it again"):
        fnc.monitor(folder, port=str(folder / "no-port"), upload=True, duration_s=5)
