name: fnc_table
build:
  cmake: zephyr
