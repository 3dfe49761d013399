"""Imports run one way, as docs/architecture.md says, and estimators do not depend on base order."""

import ast
import dataclasses
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import combinations
from pathlib import Path

import hornbeam as hb
import pytest

ROOT = Path(__file__).parents[2]
PYTHON_LAYERS = [
    ["_native"],
    ["_core"],
    ["_data"],
    ["_tasks"],
    ["_fitted"],
    ["_explain"],
    ["_io"],
    ["_base"],
    ["tree", "baseline", "metrics"],
    ["_ensemble"],
    ["forest", "adaboost", "boosting"],
    ["_load", "selection", "dask"],
    ["plot"],
    [""],
]
ESTIMATORS = [name for name in hb.__all__ if name.endswith(("Classifier", "Regressor"))]


def assert_layered(imports, layers, separator):
    """`imports` has each module's; `layers` lists the top-level ones from the lowest up."""
    height = {name: level for level, names in enumerate(layers) for name in names}
    for module, imported in imports.items():
        own = module.partition(separator)[0]
        others = {other.partition(separator)[0] for other in imported} - {own}
        assert not {other for other in others if height[other] >= height[own]}, module
    TopologicalSorter(imports).prepare()


def test_python_imports_run_one_way():
    package = ROOT / "python/hornbeam"
    paths = {
        ".".join(
            part for part in path.relative_to(package).with_suffix("").parts if part != "__init__"
        ): path
        for path in package.rglob("*.py")
    }
    imports = defaultdict(set)
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("hornbeam"):
                source = node.module.partition(".")[2]
                for name in (f"{source}.{alias.name}".lstrip(".") for alias in node.names):
                    imports[module].add(name if name in paths or not source else source)
    assert len(imports) > 80
    assert_layered(imports, PYTHON_LAYERS, ".")


def rust_code():
    """Each file's code by its path, without its comments and its tests."""
    for path in (ROOT / "rust").glob("*/**/*.rs"):
        if path.stem != "tests":
            code = path.read_text(encoding="utf-8").partition("#[cfg(test)]\nmod tests {")[0]
            yield path.relative_to(ROOT / "rust"), re.sub("//.*", "", code)


def test_rust_folders_import_one_way():
    groups = (ROOT / "rust/lib.rs").read_text(encoding="utf-8").split("\n\n")[1:]
    layers = [re.findall(r"mod (\w+);", group) for group in groups]
    imports = defaultdict(set)
    for path, code in rust_code():
        for names in re.findall(r"crate::([a-z_]+(?:::[a-z_]+)?)", code):
            folder = Path(*names.split("::"))
            folder = folder if (ROOT / "rust" / folder).is_dir() else folder.parent
            if folder != path.parent:
                imports[path.parent.as_posix()].add(folder.as_posix())
    assert len(imports) > 15
    assert_layered(imports, layers, "/")


def test_the_files_of_a_rust_folder_have_no_cycle():
    imports = defaultdict(set)
    for path, code in rust_code():
        own_folder = "crate::" + "::".join(path.parent.parts)
        for name in re.findall(rf"(?<!\$)(?:super|{own_folder})::(\w+|\{{|\*)", code):
            sibling = path.with_stem(name)
            # Any other name is defined or exported by mod.rs, which imports every file.
            is_module = any(
                (ROOT / "rust" / own).exists() for own in (sibling, path.with_name(name))
            )
            assert is_module, f"{path} imports {name} from its mod.rs"
            imports[path].add(sibling)
    assert len(imports) > 100
    TopologicalSorter(imports).prepare()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_two_bases_define_the_same_setting(name):
    classes = [cls for cls in getattr(hb, name).__mro__ if cls.__module__.startswith("hornbeam")]
    assert len(classes) <= 6
    for cls in classes:
        settings = [
            {field.name for field in dataclasses.fields(base)}
            for base in cls.__bases__
            if dataclasses.is_dataclass(base)
        ]
        assert not any(first & second for first, second in combinations(settings, 2))
