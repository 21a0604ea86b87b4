import json
import re
import subprocess

import pytest

from fnc.verification.deployment.firmware import Built
from fnc.verification.deployment.flashing import flash, flash_command
from fnc.verification.deployment.ports import open_port
from fnc.verification.deployment.simulators import simulated_board
from fnc.verification.toolchain import Job, load
from tests.compiler.library.samples import copy_of, sample, spoil
from tests.compiler.library.support import built_for_uno, run
from tests.support import tool
from tests.verification.deployment.support import board

STRICT = "-Wall -Wextra -Wconversion -pedantic -Werror"


def cmake(folder, languages, script, main_name, main):
    """Build and run a program called app."""
    tool("make")
    head = f"cmake_minimum_required(VERSION 3.13)\nproject(app {languages})\n"
    (folder / "CMakeLists.txt").write_text(f"{head}add_executable(app {main_name})\n{script}")
    (folder / main_name).write_text(main)
    run(
        "cmake", "-B", "out", f"-DCMAKE_C_FLAGS={STRICT}", f"-DCMAKE_CXX_FLAGS={STRICT}", cwd=folder
    )
    run("cmake", "--build", "out", cwd=folder)
    return subprocess.check_output(folder / "out/app", text=True)


def test_three_controllers_link_into_one_cpp_program_and_a_wrong_one_fails_its_self_test(tmp_path):
    tool("g++")
    names = ("fan", "hold", "pid")
    for name in names:
        copy_of(name, tmp_path)
    spoil(tmp_path / "fan")
    script = "".join(
        f"add_subdirectory({name})\ntarget_link_libraries(app fnc::{name} fnc::{name}_selftest)\n"
        for name in names
    )
    main = "".join(f'#include "{name}.h"\n#include "{name}_selftest.h"\n' for name in names)
    main += """#include <cstdio>
        int main() {
            hold_state_t state;
            hold_in_t in = {HOLD_HEAT_CODE(40), HOLD_DAMP_CODE(1)};
            hold_out_t out;
            hold_init(&state);
            hold_step(&state, &in, &out);
            std::printf("%d %d %d %.0f", fan_selftest() > 0, hold_selftest(), pid_selftest(),
                        HOLD_SPEED_VALUE(out.speed));
        }
    """
    assert cmake(tmp_path, "C CXX", script, "main.cpp", main) == "1 0 0 90"


# Neither SDK is in Debian, so these stand in for the commands that our files call.
ESP_IDF = """
    set(ESP_PLATFORM 1)
    function(idf_component_register)
      cmake_parse_arguments(THE "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
      add_library(component ${THE_SRCS})
      target_include_directories(component PUBLIC ${THE_INCLUDE_DIRS})
    endfunction()
    add_subdirectory(fan)
    target_link_libraries(app component)
"""
ZEPHYR = """
    macro(zephyr_include_directories)
      target_include_directories(app PRIVATE ${ARGN})
    endmacro()
    macro(zephyr_library_named name)
      set(current ${name})
      add_library(${name})
    endmacro()
    macro(zephyr_library_sources)
      target_sources(${current} PRIVATE ${ARGN})
    endmacro()
    file(STRINGS fan/zephyr/module.yml line REGEX "^  cmake: ")
    string(REPLACE "  cmake: " "" folder ${line})
    add_subdirectory(fan/${folder})
    target_link_libraries(app fnc_fan)
"""


@pytest.mark.parametrize("script", [ESP_IDF, ZEPHYR], ids=["esp-idf", "zephyr"])
def test_a_component_and_a_module_name_the_right_files(script, tmp_path):
    copy_of("fan", tmp_path)
    main = """#include <stdio.h>
        #include "fan.h"
        int main(void) {
            fan_in_t in = {FAN_HEAT_MIN, 0};
            fan_out_t out;
            fan_eval(&in, &out);
            return printf("%.0f", FAN_SPEED_VALUE(out.speed)) < 0;
        }
    """
    assert cmake(tmp_path, "C", script, "main.c", main) == "10"


def test_the_self_test_builds_from_the_zip_and_passes_on_an_uno(tmp_path):
    uno = board("uno")
    files = {
        "sketch.hex": built_for_uno(sample("pid") / "pid.zip", "SelfTest", tmp_path).read_bytes()
    }
    with simulated_board(uno) as port:
        flash(uno, Built(files, "", 0, 0), flash_command(uno, "sketch", port, None))
        with open_port(port, 115200) as serial:
            serial.timeout = 60
            assert serial.readline() == b"pid: PASS, 0 of 64 vectors differ\r\n"


def test_the_assembly_can_be_switched_off_and_the_bits_stay(tmp_path):
    uno, folder = board("uno"), sample("fan")
    source = folder / "src/fan.c"
    for switch, has_assembly in (("-DOTHER", True), ("-DFAN_NO_ASSEMBLY", False)):
        text = run("avr-gcc", "-mmcu=atmega328p", "-E", switch, source)
        assert bool(re.search(r'__asm__\("[^;]*\bmul', text)) == has_assembly
    files = (source, folder / "examples/SelfTest/fan_selftest.c")
    unit = "".join(f"#include {json.dumps(str(file))}\n" for file in files)
    (tmp_path / "unit.c").write_text(f"#define FAN_NO_ASSEMBLY\n{unit}")
    driver = """uint16_t fan_selftest(void);
        void harness_reset(void) {}
        void harness_case(const int32_t *in, int32_t *out) { *out = 1 + fan_selftest(); }
    """
    with load(Job((tmp_path / "unit.c",), folder / "src", driver, None, 1, 1), uno) as machine:
        assert machine.run([[0]]).tolist() == [[1]]
