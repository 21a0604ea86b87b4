name: fnc_narx
build:
  cmake: zephyr
