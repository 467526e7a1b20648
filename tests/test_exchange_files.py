"""Other tools' files give their own numbers, however they were saved, or are refused by name."""

import gzip
from itertools import product

import numpy as np
import pytest
from helpers import MOOD, SIGN, network_of
from pgmpy import readwrite
from typer.testing import CliRunner

import usermodel as um
from usermodel.cli.main import app
from usermodel.interop import export, from_file, from_pgmpy, to_pgmpy

WET = np.array([[0.1, 0.2, 0.3], [0.4, 0.45, 0.25]])  # (rain, hose)
BIF = """// A garden. probability ( rain ) { }
network "the garden" { property "a; b" ; property home = http://example.org/garden ; }
variable rain { /* two
  states */ type discrete [ 2 ] { "very light", "forté" }; property position = (1, 2) ; }
variable hose { type discrete[3] { off <5 a/b }; }
variable wet { type discrete [ 2 ] { yes, no }; }
probability ( rain ) { table 3e-1, .7; }
probability ( hose ) { default 0.5 0.25 0.25; }
"""
ROWS = """probability ( wet | rain, hose ) {
  (forté, a/b) 0.25, 0.75; ("very light", off) 0.1, 0.9; // any order
  default 0.45, 0.55;
  (very light, <5) 0.2, 0.8; ("very light" a/b) 0.3 0.7; (forté, off) 0.4, 0.6;
}"""
TABLE = 'probability ( "wet" "rain" "hose" ) { table .1 .2 .3 .4 .45 .25 .9 .8 .7 .6 .55 .75 ; }'
NODES = """node rain { label = "100% \\"rain\\"; {or not}"; states = ("very light" "forté"); }
discrete node hose{ position = (1 -2); states = (off <5 a/b ); }
node wet % the lawn
{ states = ("yes" "no"); HR_Desc = "two
lines"; }
potential (rain |) { data = ( 3 7 ); }
potential (hose) { data = (0.5 0.25 0.25); experience = (1); }
potential ( wet | rain hose ) { data = (((0.1 0.9) % rain=very light (hose=off);
  (0.2 0.8)(0.3 0.7))((0.4 0.6)(4.5e-01 0.55)(0.25 0.75))); }
"""
XMLBIF = """<?xml version="1.0"?><BIF VERSION="0.3"><NETWORK>
<VARIABLE><NAME>rain</NAME><OUTCOME> very light </OUTCOME><OUTCOME>fort&#233;</OUTCOME></VARIABLE>
<VARIABLE><NAME>hose</NAME><PROPERTY/>
<OUTCOME>off</OUTCOME><OUTCOME>&lt;5</OUTCOME><OUTCOME>a/b</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>wet</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<DEFINITION><FOR>rain</FOR><TABLE>0.3 0.7</TABLE></DEFINITION>
<DEFINITION><FOR>hose</FOR><TABLE>0.5 0.25 0.25</TABLE></DEFINITION>
<DEFINITION><FOR>wet</FOR><GIVEN>rain</GIVEN><GIVEN>hose</GIVEN>
<TABLE>.1 .9 .2 .8 <!-- a/b --> .3 .7 .4 .6 .45 .55 .25 .75</TABLE></DEFINITION></NETWORK></BIF>"""
AGRUM = """<smile version="1.0" id="garden"><nodes>
<cpt id="rain"><state id="very light"/><state id="fort&#233;"/>
<probabilities>0.3 0.7</probabilities></cpt>
<cpt id="hose"><state id="off"/><state id="&lt;5"/><state id="a/b"/>
<probabilities>0.5 0.25 0.25</probabilities></cpt>
<cpt id="wet"><state id="yes"/><state id="no"/><parents>rain hose</parents>
<probabilities>.1 .9 .4 .6 .2 .8 .45 .55 .3 .7 .25 .75</probabilities></cpt></nodes>
<extensions><genie version="1.0" app="aGrUM 3.3.1"/></extensions></smile>"""
FILES = {
    "rows.bif": BIF + ROWS,
    "table.BIF": BIF + TABLE,
    "plain.net": "% A garden\nnet\n{\n node_size = (80 40);\n}\n" + NODES,
    "class.net": f"class garden\n{{\n inputs = ();\n{NODES}}} % class garden",
    "garden.xmlbif": XMLBIF,
    "agrum.xdsl": AGRUM,
}


def saved(folder, name, text):
    (folder / name).write_text(text, "utf-8")
    return folder / name


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("way", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "gz"])
def test_files_as_tools_and_people_save_them(name, way, tmp_path):
    path = tmp_path / (f"{name}.gz" if way == "gz" else name)
    text = FILES[name].replace("\n", "\r\n")
    path.write_bytes(gzip.compress(text.encode()) if way == "gz" else text.encode(way))
    network = um.load(path)
    assert network.states("rain") == ("very light", "forté")
    assert network.states("hose") == ("off", "<5", "a/b")
    assert network["rain"].table == pytest.approx([0.3, 0.7])
    assert network["wet"].parents == ("rain", "hose")
    assert network["wet"].table[..., 0] == pytest.approx(WET)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("rows.bif", "default 0.45, 0.55;", "", 'line 9: "wet" has no row for ."forté", "<5"'),
        ("rows.bif", "(forté, off)", "(forte, off)", 'Did you mean "forté"'),
        ("rows.bif", "(forté, off)", "(forté, a/b)", "more than one"),
        ("rows.bif", "[3]", "[4]", "line 5.*4 states"),
        ("rows.bif", "| rain,", "| rian,", 'Did you mean "rain"'),
        ("table.BIF", ".75 ;", ".95 ;", "sum to 1.2"),
        ("table.BIF", TABLE, "", 'no table for "wet"'),
        ("plain.net", "discrete node", "continuous node", "hose.*continuous"),
        ("plain.net", "( 3 7 )", "( 3 7 1 )", "rain.*3 numbers"),
        ("plain.net", "( 3 7 )", "( -3 -7 )", "between 0 and 1"),
        ("plain.net", "data = ( 3 7 );", "", "rain.*no `data`"),
        ("garden.xmlbif", "nature", "decision", "wet.*decision"),
        ("garden.xmlbif", "<NETWORK>", "<NETWORK><!-- Variables -->", "fastest_parent"),
        ("agrum.xdsl", "3.3.1", "4.0.0", "fastest_parent"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(name, old, new, words, tmp_path):
    with pytest.raises(um.NetworkError, match=words):
        um.load(saved(tmp_path, name, FILES[name].replace(old, new)))


def test_utf_8_is_not_taken_for_another_encoding(tmp_path):
    path = saved(tmp_path, "mixed.net", FILES["plain.net"].replace("(hose=off);", "并敖凳酣"))
    assert um.load(path).states("rain") == ("very light", "forté")


def test_the_order_of_parents_can_be_told(tmp_path):
    path = saved(tmp_path, "later.xdsl", AGRUM.replace("3.3.1", "4.0.0"))
    assert from_file(path, fastest_parent="first")["wet"].table[..., 0] == pytest.approx(WET)


def test_hugins_states_without_labels(tmp_path):
    text = """node a { states = ("" ""); subtype = interval; state_values = (0 5 infinity); }
    node b { states = ("" ""); subtype = number; state_values = (2 4); }
    potential (a) { data = (1 1); } potential (b) { data = (1 3); }"""
    network = um.load(saved(tmp_path, "numbers.net", text))
    assert [network.states(name) for name in "ab"] == [("0 - 5", "5 - infinity"), ("2", "4")]


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_loads_or_is_refused(name, tmp_path):
    random, text = np.random.default_rng(0), FILES[name]
    for cut in range(0, len(text) - 20, 13):
        with pytest.raises(um.NetworkError):
            um.load(saved(tmp_path, name, text[:cut]))
        damaged = text[:cut] + random.choice(list('(){};|",% 0')) + text[cut + 3 :]
        try:
            assert isinstance(um.load(saved(tmp_path, name, damaged)), um.Network)
        except um.UserModelError as error:
            assert name in str(error)
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode())[:-30])
    with pytest.raises(um.NetworkError, match="cannot read"):
        um.load(tmp_path / f"{name}.gz")


def random_static(seed):
    random, variables = np.random.default_rng(seed), {}
    for name in "abcdef":
        parents = [str(each) for each in random.permutation(list(variables))[:3]]
        sizes, size = [len(variables[each]["states"]) for each in parents], random.integers(2, 5)
        variables[name] = {
            "role": "context",
            "states": [f"{name}{number}" for number in random.permutation(size)],
            "parents": parents,
            "table": random.dirichlet(np.ones(size), sizes),
        }
    return network_of(**variables)


def assert_same_tables(ours, theirs):
    for name, variable in ours.variables.items():
        axes = [theirs[name].parents.index(parent) for parent in variable.parents]
        assert theirs.states(name) == variable.states
        assert theirs[name].table.transpose(*axes, -1) == pytest.approx(variable.table, abs=2e-4)


@pytest.mark.parametrize("form", ["BIF", "NET", "XDSL", "XMLBIF"])
@pytest.mark.parametrize("seed", range(3))
def test_what_pgmpy_writes(form, seed, tmp_path):
    network, path = random_static(seed), tmp_path / f"random.{form}"
    getattr(readwrite, f"{form}Writer")(to_pgmpy(network)).write(str(path))
    assert_same_tables(network, um.load(path))


@pytest.mark.parametrize("suffix", ["bif", "net", "xdsl", "bifxml"])
@pytest.mark.parametrize("seed", range(3))
def test_what_pyagrum_writes(suffix, seed, tmp_path):
    gum, network = pytest.importorskip("pyagrum"), random_static(seed)
    export(network, tmp_path / "ours.bif")
    gum.saveBN(gum.loadBN(str(tmp_path / "ours.bif")), str(tmp_path / f"theirs.{suffix}"))
    assert_same_tables(network, um.load(tmp_path / f"theirs.{suffix}"))


def unrolled(marks):
    """The moods as a static BIF file, with a slice for each pattern of names."""
    model = to_pgmpy(network_of(mood=MOOD, sign=SIGN), len(marks))
    text = str(readwrite.BIFWriter(model))
    for name, (step, mark) in product(("mood", "sign"), enumerate(marks)):
        text = text.replace(f"{name}_{step}", f'"{mark.replace("X", name.upper())}"')
    return text


@pytest.mark.parametrize(
    "marks",
    [
        *("X_t_1 X_t_0", "X_t_2 X_t_1 X_t_0", "X_t1 X_t2", "X_t1 X_t0", "X_T0 X_T1 X_T2"),
        *("X_t-1 X_t", "X_t X_t+1", "X_t_1 X_t", "X_t X_t_1", "X_tm1 X_t", "X.t0 X.t1", "X_t-1 X"),
        *("X(t-1) X(t)", "X[t] X[t+1]", "X[0] X[1] X[2]", "X[0] X[t]", "X0 Xt", "X_0 X_t"),
        *("X_prev X", "X X_next", "X_lag1 X", "prev_X X", "T_X X", "X X'", "t0_X t1_X"),
        *("X_1 X_2", "X0 X1 X2", "X1 X2", "X X_1 X_2"),
    ],
)
def test_usual_names_of_slices(marks, tmp_path):
    path = saved(tmp_path, "moods.bif", unrolled(marks.split()))
    network = um.load(path)
    assert {name: each.lasts for name, each in network.variables.items()} == {
        "MOOD": "user",
        "SIGN": "event",
    }
    assert network["MOOD"].table == pytest.approx(MOOD["table"])
    assert network["MOOD"].transition == pytest.approx(np.array(MOOD["transition"]))
    assert len(from_file(path, dynamic=False).variables) == 2 * len(marks.split())


def chain(*names, states=("ab", "ab", "ab")):
    """A static network in which each variable is the parent of the next."""
    variables = {names[0]: {"role": "context", "states": list(states[0]), "table": [0.6, 0.4]}}
    for parent, name, own in zip(names, names[1:], states[1:], strict=False):
        keys = {"states": list(own), "parents": [parent], "table": [[0.7, 0.3], [0.2, 0.8]]}
        variables[name] = {"role": "context"} | keys
    return network_of(**variables)


def test_a_cue_in_the_present_slice_alone_and_states_in_another_order():
    network = from_pgmpy(to_pgmpy(chain("x_t_1", "x_t_0", "y_t_0", states=("ab", "ba", "cd"))))
    assert network["x"].transition.tolist() == [[0.3, 0.7], [0.8, 0.2]]
    assert network["y"].table.tolist() == [[0.2, 0.8], [0.7, 0.3]]


@pytest.mark.parametrize("names", ["x1 x2", "q_1 q_2 score", "x_0 x_1 score", "x_t0 x_t5", "a b"])
def test_numbered_variables_stay_static(names):
    assert list(from_pgmpy(to_pgmpy(chain(*names.split()))).variables) == names.split()


SUFFIXES = ["bif", "xdsl", "bifxml", "bif.gz"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_static_network_comes_back_static_whatever_its_names(suffix, tmp_path):
    export(chain("x_t1", "x_t2"), tmp_path / f"static.{suffix}")
    assert_same_tables(chain("x_t1", "x_t2"), um.load(tmp_path / f"static.{suffix}"))


@pytest.mark.parametrize("form", ["BIF", "XDSL", "XMLBIF"])
def test_pgmpy_reads_what_is_written_with_the_states_of_bins(form, tmp_path):
    size = {"role": "cue", "bins": [0.5], "parents": ["e"], "column": "bytes"}
    static = random_static(0).to_dict()["variables"]
    size["table"] = [[0.2, 0.8]] * len(static["e"]["states"])
    network, path = network_of(**static, size=size), tmp_path / f"sizes.{form}"
    export(network, path, drop=["bins", "column"])
    theirs = getattr(readwrite, f"{form}Reader")(str(path)).get_model()
    assert_same_tables(network, from_pgmpy(theirs))


def test_a_comma_is_not_written_to_bif(tmp_path):
    with pytest.raises(um.UserModelError, match='would not keep "b"'):
        export(chain("a", "b", states=("ab", ["x,y", "z"])), tmp_path / "comma.bif")


def lossy():
    variables = {
        "mood": MOOD | {"half_life": "1h", "steps_on": ["sign"], "lasts": "session"},
        "sign": SIGN | {"weight": 0.5, "otherwise": "b", "missing": "a", "column": "seen"},
        "kind": {"role": "profile", "states": ["new", "old"], "table": [0.5, 0.5], "lasts": "user"},
        "my pulse": {"role": "cue", "kind": "gaussian", "table": [0, 1]},
    }
    return um.Network.from_dict({"variables": variables, "session_gap": "30m"})


LOST = ["half_life", "steps_on", "lasts", "weight", "otherwise", "missing", "column", "session_gap"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_export_drops_what_it_is_told_to(suffix, tmp_path):
    export(lossy(), tmp_path / f"plain.{suffix}", drop=iter([*LOST, "my pulse"]))
    network = um.load(tmp_path / f"plain.{suffix}")
    assert set(network.variables) == {"mood", "sign", "kind"}
    assert network["mood"].transition == pytest.approx(np.array(MOOD["transition"]))
    with pytest.raises(um.UserModelError, match='Did you mean "half_life"'):
        export(lossy(), tmp_path / f"other.{suffix}", drop=[*LOST, "my pulse", "halflife"])


def test_convert_drops_what_it_is_told_to(tmp_path):
    lossy().save(tmp_path / "lossy.yaml")
    words = [
        "convert",
        str(tmp_path / "lossy.yaml"),
        "--drop",
        ",".join(LOST),
        "--drop",
        "my pulse",
    ]
    assert CliRunner().invoke(app, [*words, "-o", str(tmp_path / "plain.bif")]).exit_code == 0
    assert len(um.load(tmp_path / "plain.bif").variables) == 3
    assert CliRunner().invoke(app, [*words, "-o", str(tmp_path / "plain.yaml")]).exit_code
    assert not (tmp_path / "plain.yaml").exists()
