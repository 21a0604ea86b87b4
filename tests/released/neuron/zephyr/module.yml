name: fnc_neuron
build:
  cmake: zephyr
