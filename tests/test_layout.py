"""The package's shape. The order of its folders is checked by import-linter."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import genstore as gs

ROOT = Path(gs.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): (
        ast.parse(path.read_text())
    )
    for path in ROOT.rglob("*.py")
}
SIMULATOR = tuple(f"genstore.{name}." for name in "sim system ssd gpu programs jobs".split())  # noqa: SIM905
SYSTEMS = (
    "genstore.pipelines",
    *(f"genstore.stages.{family}" for family in ("filtering", "profiling", "classifying")),
)


def imports(module):
    """The full names of all that it imports, wherever in the file."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def under(folder):
    return [module for module in TREES if module.startswith(folder)]


def test_the_systems_reach_the_simulator_only_through_public_names():
    public = {
        f"{m.__name__}.{name}" for m in (gs.stages, gs.programs, gs.jobs) for name in m.__all__
    }
    public |= {f"{getattr(getattr(gs, name), '__module__', '')}.{name}" for name in gs.__all__}
    public |= {"genstore.stages", "genstore.programs"}
    used = {name for module in under(SYSTEMS) for name in imports(module)}
    assert {name for name in used if f"{name}.".startswith(SIMULATOR)} - public == set()


def test_the_systems_use_no_private_attribute_of_the_simulator():
    def private(folders, keep):
        nodes = (node for module in under(folders) for node in ast.walk(TREES[module]))
        names = (getattr(node, "attr", getattr(node, "name", "")) for node in nodes if keep(node))
        return {name for name in names if name and name[0] == "_" and name[1:2] != "_"}

    def of_another(node):
        return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") != "self"

    def defined(node):
        return isinstance(node, ast.FunctionDef) or type(getattr(node, "ctx", None)) is ast.Store

    used, own = (private(SYSTEMS, keep) for keep in (of_another, defined))
    assert (used - own) & private(SIMULATOR, defined) == set()


def test_no_modules_import_each_other():
    def home(name):
        return name if name in TREES else name.rpartition(".")[0]

    graph = {module: set(map(home, imports(module))) - {module} for module in TREES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(TREES)
    # The package's top leads to everything, so only the command line may import it.
    assert {module.split(".")[1] for module in graph if "genstore" in graph[module]} == {"cli"}


def test_no_two_classes_share_a_name():
    classes = (node for tree in TREES.values() for node in tree.body)
    counts = Counter(node.name for node in classes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []
