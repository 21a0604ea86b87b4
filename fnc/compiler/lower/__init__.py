"""From a float model to an integer program. It chooses scales; fnc.compiler.ir proves them."""
