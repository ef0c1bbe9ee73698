"""Input past a limit is refused in a process that may use 2 GB."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bayes_ordinal import limits
from bayes_ordinal.io.tables import limits as file_limits

# The code of each case, and what its message must say.
CASES = {
    "continuous outcome": ("model('x ~ arm + (1 | id)')", "limit is 101.*continuous"),
    "id as a factor": ("model('y ~ arm + id')", r"'id'; the limit is 200.*\(1 \| id\)"),
    "measurement as a factor": ("model('y ~ C(x)')", "limit is 200"),
    "computed factor": ("model('y ~ C(x * 2)')", "limit is 200"),
    "id as a slope": ("model('y ~ arm + (id | arm)')", "limit is 200"),
    "id as a per-cut term": ("model('y ~ arm', nominal='~ id')", "limit is 200"),
    "interaction": ("model('y ~ a * b')", "columns in the design matrix; the limit is 500"),
    "matrix": ("model('y ~ a + b')", "limit is 50,000,000"),
    "degree": ("model('y ~ poly(x, 100000)')", "limit is 50"),
    "power": ("model('y ~ I(x * 9 ** 9 ** 9)')", "infinite"),
    "slopes": ("bo.Model('y ~ (a | id)', data[:5000])", "limit is 8"),
    "levels": ("model('y ~ arm', levels=range(100_000))", "limit is 101"),
    "rows": ("bo.Model('y ~ 1', pd.DataFrame({'y': np.zeros(5_000_001, 'int8')}))", "limit is 5,000,000"),
    "draws": ("small.fit(draws=10**9)", "limit is 1,000,000"),
    "chains": ("small.fit(chains=10**6)", "limit is 256"),
    "sampled values": ("model('y ~ (1 | id)').fit(method='explicit')", "limit is 200,000,000"),
    "file rows": ("read('long.csv', b'y\\n' + b'1\\n' * 6_000_000)", "more than 5,000,000 rows"),
    "file columns": ("read('wide.csv', b'\\n'.join([b'a,' * 30_000 + b'z'] * 3))", "more than 20,000 columns"),
}
SCRIPT = """
import json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
import numpy as np, pandas as pd, bayes_ordinal as bo

rng, rows = np.random.default_rng(0), 200_000
data = pd.DataFrame({"y": rng.integers(4, size=rows), "x": rng.normal(size=rows), "arm": np.arange(rows) % 2})
data = data.assign(id=[f"p{row // 2}" for row in range(rows)])
data = data.assign(**{name: pd.Categorical(rng.integers(150, size=rows)) for name in "ab"})
small = bo.Model("y ~ arm", data[:100])

def model(formula, **options):
    return bo.Model(formula, data, **options)

def read(name, content):
    pathlib.Path(name).write_bytes(content)
    return bo.read_table(name)

for name, code in json.loads(sys.argv[1]).items():
    try:
        eval(code)
    except Exception as error:
        print(json.dumps([name, f"{type(error).__name__}: {error}"]), flush=True)
"""


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces the cap")
    codes = json.dumps({name: code for name, (code, _) in CASES.items()})
    # Each thread of a numerical library reserves address space, which would tie the test to the machine's cores.
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MALLOC_ARENA_MAX"), "1")
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, codes],
        cwd=tmp_path_factory.mktemp("limits"), env=os.environ | threads, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("name", CASES)
def test_refused_under_a_memory_cap(refusals, name):
    assert re.match(f"InputError: .*{CASES[name][1]}", refusals.get(name, "accepted"))


# The first cell of a row of docs/limits.md, and the limits that its second cell must state, in order.
ROWS = {
    "rows": ["ROWS"],
    "categories of the outcome": ["CATEGORIES"],
    "levels of a factor": ["FACTOR_LEVELS"],
    "terms, and columns of the design matrix": ["COLUMNS"],
    "values in the design matrix (rows times columns)": ["MATRIX_CELLS"],
    "degree or df of a polynomial or spline": ["DEGREE"],
    "variables in one interaction, or columns in one group term": ["INTERACTION"],
    "lower-order terms that an interaction of factors lacks": ["MISSING_MARGINS"],
    "products formed in multiplying terms out": ["TERM_PRODUCTS"],
    "a formula's characters; its names and signs": ["FORMULA_LENGTH", "FORMULA_TOKENS"],
    "names and signs in one term; how deep its operations nest": ["EXPRESSION_TOKENS", "EXPRESSION_DEPTH"],
    "centrings and splines inside one call": ["NESTED_FITS"],
    "backslashes in a formula": ["BACKSLASHES"],
    "group terms": ["GROUP_TERMS"],
    "effects for each group": ["EFFECTS_PER_GROUP"],
    "visits in `schedule=`": ["PLANNED_VISITS"],
    "draws over all chains": ["DRAWS"],
    "chains": ["CHAINS"],
    "sampled values (draws times parameters and sampled group effects)": ["SAMPLED_VALUES"],
}
PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
CELLS = dict(re.findall(r"^\| (.+?) \| (.+?) \|", PAGE, re.MULTILINE))


@pytest.mark.parametrize("row", ROWS)
def test_the_docs_state_each_limit_in_its_own_row(row):
    assert CELLS[row] == "; ".join(f"{getattr(limits, name):,}" for name in ROWS[row])


def test_the_docs_state_the_limits_of_files_and_the_sizes_that_change_the_method():
    shape = (limits.ROWS, file_limits.MAX_COLUMNS, file_limits.MAX_CELLS)
    assert CELLS["a table's rows, columns and cells"] == "; ".join(f"{size:,}" for size in shape)
    assert CELLS["a data file, as it is and unpacked"] == f"{file_limits.MAX_BYTES // 10**6} MB"
    assert "textbook model" in CELLS[f"{limits.SAMPLED_EFFECTS:,} group effects that cannot be integrated out"]
    assert "continuous" in CELLS[f"{limits.VISITS} values of a numeric time"]


def test_no_limit_is_left_out_of_those_two_tests():
    tested = {"SAMPLED_EFFECTS", "VISITS"}.union(*ROWS.values())
    assert {name for name in vars(limits) if name.isupper()} == tested
