"""pylance's public names and signatures, beside ours."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

import lance_go
from lance_go._unbuilt import Unbuilt

MODULES = [
    "bitmap",
    "blob",
    "commit",
    "dataset",
    "file",
    "fragment",
    "hf",
    "indices",
    "log",
    "optimize",
    "progress",
    "query",
    "sampler",
    "schema",
    "torch.data",
    "torch.dist",
    "tracing",
    "udf",
    "util",
    "vector",
]

# Public by name, but only pylance's own code calls them.
INTERNAL = {"normalize_transform", "BatchUDFCheckpoint"}
# Results that users do not construct. Their methods are still compared.
NOT_CONSTRUCTED = {"BlobFile", "Index", "LanceScanner"}
# Keywords that other libraries pass although pylance refuses them, and our own.
ADDED = {"storage_options_provider", "use_threads", "deep", "cluster_by"}
ADDED |= {"cache_dir", "cache_size_bytes"}


def public_names(module):
    own = (module.__name__, "lance._dataset")
    defined = [
        n
        for n, value in vars(module).items()
        if str(getattr(value, "__module__", "")).startswith(own)
    ]
    names = getattr(module, "__all__", defined)
    return [
        name for name in names if name[0] != "_" and name not in INTERNAL and hasattr(module, name)
    ]


def default_of(parameter):
    if parameter.name == "index_type" and parameter.default is None:
        return repr(parameter.empty)  # Ours chooses the type of a vector index.
    return "a function" if inspect.isfunction(parameter.default) else repr(parameter.default)


def parameters(function):
    """Names, kinds and defaults. Catch-alls are left out: ours refuse what pylance's swallow."""
    return [
        (
            p.name,
            p.kind == p.KEYWORD_ONLY,
            default_of(p),
        )
        for p in inspect.signature(function).parameters.values()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        and p.name[0] != "_"
        and p.name not in ADDED
    ]


def differences(path, theirs, ours):
    if isinstance(ours, Unbuilt) or not callable(theirs):
        return
    if not getattr(theirs, "__module__", None) and not inspect.ismethoddescriptor(theirs):
        return
    if inspect.isfunction(ours) and not inspect.getdoc(ours):
        yield f"{path} has no docstring"
    try:
        expected = parameters(theirs)
    except ValueError:  # A native class need not show its constructor.
        expected = []
    constructed = not inspect.isclass(theirs) or (
        expected and theirs.__name__ not in NOT_CONSTRUCTED
    )
    if constructed and parameters(ours) != expected:
        yield f"{path} takes {parameters(ours)}, not {expected}"
    bases = [
        base
        for base in getattr(theirs, "__mro__", ())
        if base.__module__.startswith(("lance", "_lib"))
    ]
    for name in {name for base in bases for name in vars(base) if name[0] != "_"}:
        member = getattr(theirs, name)
        if hasattr(ours, name):
            yield from differences(f"{path}.{name}", member, getattr(ours, name))
        elif callable(member) or isinstance(member, property):
            yield f"{path}.{name} is missing"


def as_case(name):
    return pytest.param(f".{name}", marks=[pytest.mark.heavy] if "torch" in name else [])


@pytest.mark.parametrize("submodule", ["", *map(as_case, MODULES)])
def test_every_name_is_built_alike_or_says_that_it_is_not(submodule):
    theirs, ours = (
        importlib.import_module(package + submodule) for package in ("lance", "lance_go")
    )
    names = public_names(theirs)
    assert names and [name for name in names if not hasattr(ours, name)] == []
    assert [d for n in names for d in differences(n, getattr(theirs, n), getattr(ours, n))] == []


def test_what_is_not_built_raises_by_name():
    ds = lance_go.write_dataset({"id": [1]}, "memory://")
    for use, name in (
        (lambda: ds.mem_wal_writer.put(), "LanceDataset.mem_wal_writer"),
        (lambda: lance_go.ShardWriter("x"), "ShardWriter"),
        (lambda: ds.scanner(ignored_scalar_indices=["i"]), "ignored_scalar_indices"),
    ):
        with pytest.raises(NotImplementedError, match=name):
            use()
    assert not hasattr(lance_go, "no_such_name")


def test_the_compatibility_page_names_every_method_of_a_dataset_that_is_not_built():
    page = (Path(__file__).parents[1] / "docs" / "compatibility.md").read_text()
    stand_ins = {
        name for name, member in vars(lance_go.LanceDataset).items() if isinstance(member, Unbuilt)
    }
    assert stand_ins and stand_ins <= set(re.findall(r"`(\w+)`", page))
