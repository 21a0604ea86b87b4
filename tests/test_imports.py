"""Imports run one way between modules too. `lint-imports` holds the order of the packages."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and for types count. The sorter's error names any circle."""
    graph = grimp.build_graph("fnc", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("fnc.models.inference") < order.index("fnc.models.fuzzy")
