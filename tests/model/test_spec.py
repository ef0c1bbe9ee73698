"""A Spec cannot be changed, and each variant agrees with the model that a user would build for it."""

import ast
import copy
import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import bayes_ordinal as bo
from bayes_ordinal.compute.arrays import map_arrays
from bayes_ordinal.compute.sources import PACKAGE
from bayes_ordinal.model.spec import Spec
from bayes_ordinal.model.weighted_groups import repeat_groups, split_groups
from bayes_ordinal.simulation.unweighted import unweighted

DATA = pd.DataFrame(
    {"id": list("aabbcc"), "x": [0.0, 1, 2, 4, 7, 9], "y": [0, 3, 3, 4, 0, 4], "w": [1, 2, 1, 1, 1, 1]}
).assign(n=[2, 2, 1, 1, 3, 3])


def spec_of(formula="y ~ x + (1 | id)", data=DATA):
    return bo.Model(formula, data, levels=range(5), weights="w", group_weights="n").spec


VARIANTS = {
    "as built": lambda spec: spec,
    "pickled": lambda spec: pickle.loads(pickle.dumps(spec, protocol=4)),
    "copied": copy.deepcopy,
    "other ratings": lambda spec: spec.with_ratings(spec.y[::-1]),
    "some rows": lambda spec: spec.with_rows(np.arange(4)),
    "observed levels": Spec.with_observed_levels,
    "merged levels": lambda spec: spec.with_merged_levels(np.array([0, 1, 3, 4])),
    "no group terms": Spec.without_group_terms,
    "other encoding": lambda spec: spec.with_encoding_of(spec_of()),
    "repeated groups": repeat_groups,
    "unweighted": unweighted,
}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_variant_is_read_only_and_in_step(name):
    spec, writeable = VARIANTS[name](spec_of()), []
    map_arrays(lambda array: writeable.append(array.flags.writeable), tuple(vars(spec).values()))
    assert len(writeable) > 10
    assert not any(writeable)
    assert [spec.levels[code] for code in spec.y] == spec.data["y"].tolist()
    assert len(spec.groupings) == len(spec.codes) == len(spec.design.z) == len(spec.scaling.spreads)
    assert sum(len(block.scale) for block in spec.scaling.blocks) == len(spec.layout.names)


def test_the_ratings_that_a_caller_gives_stay_theirs():
    y = np.zeros(6, np.int64)
    spec = spec_of().with_ratings(y)
    y[0] = 1
    assert not spec.y.any()


def test_without_group_terms_is_the_model_of_the_plain_formula():
    marginal = spec_of().without_group_terms()
    plain = bo.Model("y ~ x", DATA.assign(w=DATA.w * DATA.n), levels=range(5), weights="w").spec
    assert (marginal.layout.names, marginal.priors) == (plain.layout.names, plain.priors)
    np.testing.assert_equal((marginal.weights, marginal.scaling), (plain.weights, plain.scaling))


def test_another_encoding_keeps_its_centre():
    formula = "y ~ center(x) + (1 | id)"
    fitted, planned = spec_of(formula), spec_of(formula, DATA.assign(x=DATA.x + 10))
    np.testing.assert_allclose(planned.with_encoding_of(fitted).design.x, fitted.design.x + 10)


def rows_of(spec):
    labels = spec.groupings[0].labels[spec.codes[0]]
    return list(zip(labels, spec.data["x"], spec.weights, spec.copies, strict=True))


def test_the_last_part_of_a_split_group_stands_for_the_rest():
    rows = rows_of(split_groups(spec_of(), np.array([1, 1, 2])).spec)
    assert rows[:4] == rows_of(spec_of())[:4]
    assert rows[4:] == [("c", 7, 1, 1), ("c", 9, 1, 1), ("c (copy 2)", 7, 1, 2), ("c (copy 2)", 9, 1, 2)]


def test_unweighted_data_keep_the_copies_side_by_side():
    spec = unweighted(spec_of())
    assert spec.groupings[0].labels.tolist() == ["a", "a (copy 2)", "b", "c", "c (copy 2)", "c (copy 3)"]
    assert spec.codes[0].tolist() == [0, 1, 0, 1, 0, 1, 2, 2, 3, 4, 5, 3, 4, 5]
    assert spec.data["x"].tolist() == [0, 0, 1, 1, 1, 1, 2, 4, 7, 7, 7, 9, 9, 9]
    assert (spec.frequency == 1).all()


def replaces_in_a_spec(node):
    if not (isinstance(node, ast.Call) and ast.unparse(node.func) in ("replace", "dataclasses.replace")):
        return False
    target, changed = ast.unparse(node.args[0]), {keyword.arg for keyword in node.keywords}
    # A stored fit shares some names with a Spec.
    return target.endswith("spec") or (changed and changed <= {f.name for f in fields(Spec)} and target != "stored")


def test_only_the_spec_makes_its_variants():
    trees = {file: ast.parse(file.read_text("utf-8")) for file in PACKAGE.rglob("*.py")}
    found = [file for file, tree in trees.items() if any(map(replaces_in_a_spec, ast.walk(tree)))]
    assert found == [PACKAGE / "model/spec.py"]
