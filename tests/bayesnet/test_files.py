import gzip
import random
import re

import pytest

from stream_nb.bayesnet import Network, NetworkError, Variable, files
from tests.bayesnet.examples import random_case

PLAIN = """network unknown {
}
variable sky {
  type discrete [ 2 ] { Asy/Patch, >=7.5 };
}
variable wet {
  type discrete [ 3 ] { dry, 5-12, très+ };
}
probability ( sky ) {
  table 0.25, 0.75;
}
probability ( wet | sky ) {
  (>=7.5) 0.1, 0.2, 0.7;
  (Asy/Patch) 0.5, 0.5, 0.0;
}
"""
OLD_STYLE = """// A comment with an "open quote
network "Wet grass" { // 2 variables
  property "version = 1; see http://example.com/a" ;
}
probability ( "wet" "sky" ) { /* the variable's own states
                                 change slowest */
  table .5 1e-1 /* ; */ 0.5 0.2 // }
        0 7.0E-1 ;
}
VARIABLE "sky" { type discrete[2] { "Asy/Patch" ">=7.5" }; property position = (7, 2) ; };
variable "wet" { property it's here; type discrete[3] {"dry" "5-12" "très+"}; }
probability("sky"){table 0.25 0.75;}
"""
EXPECTED = {
    "sky": (("Asy/Patch", ">=7.5"), (), [0.25, 0.75]),
    "wet": (("dry", "5-12", "très+"), ("sky",), [[0.5, 0.5, 0], [0.1, 0.2, 0.7]]),
}


def contents(network):
    return {name: (*rest, table.tolist()) for name, (*rest, table) in network.variables.items()}


@pytest.fixture
def load(tmp_path):
    def load(data, name="net.bif"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return Network.load(tmp_path / name)

    return load


@pytest.mark.parametrize(
    "data",
    [
        PLAIN,
        OLD_STYLE,
        PLAIN.replace("(>=7.5)", "default"),
        PLAIN.replace("\n", " "),
        OLD_STYLE.replace("\n", "\r\n").encode("utf-8-sig"),
        OLD_STYLE.replace("\n", "\r"),
        PLAIN.encode("utf-16"),
        PLAIN.encode("cp1252"),
        gzip.compress(PLAIN.encode(), mtime=0),
    ],
    ids=["plain", "old", "default", "one line", "Windows", "CR", "UTF-16", "Latin", "gzip"],
)
def test_bif_as_other_tools_write_it(load, data):
    assert contents(load(data)) == EXPECTED


def test_unquoted_names_may_hold_spaces(load):
    network = load(PLAIN.replace("Asy/Patch", "light rain").replace("sky", "the sky"))
    assert network.variables["wet"].parents == ("the sky",)
    assert network.variables["the sky"].states == ("light rain", ">=7.5")


@pytest.mark.parametrize("name", ["net.bif", "net.bif.gz", "net.toml", "NET.TOML.GZ"])
def test_saving_and_loading_changes_nothing(tmp_path, name):
    odd = [
        "a b",
        "x,y",
        '"',
        "\\",
        "//",
        "(0, 5]",
        "table",
        "property",
        "",
        "한글",
        "\x1b\n",
        "a.b",
    ]
    named = {
        "a | b": Variable(odd, [], [1 / 12] * 12),
        "default": Variable(["only one"], ["a | b"], [[1]] * 12),
    }
    for network in [Network(named), *(random_case(seed)[0] for seed in range(8))]:
        network.save(tmp_path / name)
        assert contents(Network.load(tmp_path / name)) == contents(network)
    assert (tmp_path / name).read_bytes().startswith(b"\x1f\x8b") == name.lower().endswith(".gz")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.25, 0.75;", "0.25, 0.75", "line 10: expected probabilities that end in ';'"),
        ("0.25, 0.75", "0.25, most", "line 10: .*'most'"),
        ("0.25, 0.75", "0.25, 0.5", "the row of 'sky' sums to 0.75"),
        ("0.25, 0.75", "0.25, 0.5, 0.25", "line 9: the 'table' of 'sky' must"),
        ("[ 3 ]", "[ 4 ]", "line 7: 'wet' declares 4 states but lists 3"),
        ("discrete [ 3 ]", "continuous", "line 7: expected 'discrete"),
        ("variable wet", "variable sky", "line 6: the variable 'sky' is declared twice"),
        ("variable wet", "variable damp", "line 12: unknown variable 'wet'"),
        ("wet | sky", "sky | wet", "line 12: 'sky' has two probability blocks"),
        ("wet | sky", "wet | ski", "unknown variable 'ski' among the parents of 'wet'"),
        ("(>=7.5)", "(Asy/Patch)", "line 14: this row of 'wet' is given twice"),
        ("(>=7.5)", "(clear)", "unknown state 'clear' of 'sky'"),
        ("0.0;\n}", "0.0;", "line 15: .* but found the end of the file"),
        ("network", "<?xml", "line 1: expected 'network' or 'variable'"),
        (PLAIN, "", "no variables"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_file(load, old, new, message):
    with pytest.raises(NetworkError, match=rf"net\.bif: .*{message}"):
        load(PLAIN.replace(old, new))


def test_files_that_cannot_be_read(load, tmp_path, monkeypatch):
    with pytest.raises(NetworkError, match=r"absent\.bif: No such file"):
        Network.load(tmp_path / "absent.bif")
    with pytest.raises(NetworkError, match="ended before"):
        load(gzip.compress(PLAIN.encode())[:-20])
    with pytest.raises(NetworkError, match="not valid TOML"):
        load("a = " + "[" * 5000, "net.toml")
    with pytest.raises(NetworkError, match=re.escape("expected a [variables.NAME] table")):
        load("[sky]\nstates = ['a']", "net.toml")
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(NetworkError, match="more than 1 MiB"):
        load(gzip.compress(b" " * 2**22))


def test_a_huge_table_is_refused_before_it_is_made(load):
    names = [f"v{at}" for at in range(25)]
    text = "".join(f"variable {name} {{ type discrete [4] {{a, b, c, d}}; }}" for name in names)
    with pytest.raises(NetworkError, match=r"limit is 33,554,432: the largest is that of 'v0'"):
        load(f"{text} probability (v0 | {', '.join(names[1:])}) {{ default 1, 0, 0, 0; }}")


@pytest.mark.timeout(20)
@pytest.mark.parametrize("filler", ["/*", '"', '"\\', "property ", "{", "/ ", "a "])
def test_long_runs_of_openers_take_linear_time(load, filler):
    for before in ("variable ", "network n { property ", "probability (a) { table "):
        with pytest.raises(NetworkError):
            load(before + filler * 30_000)


@pytest.mark.parametrize("name", ["net.bif", "net.toml"])
def test_damaged_files_load_or_are_refused_in_one_line(load, tmp_path, name):
    load(PLAIN).save(tmp_path / name)
    pieces = re.findall(r"\w+|\W", (tmp_path / name).read_text(encoding="utf-8"))
    generator, refused = random.Random(0), 0
    for _ in range(300):
        damaged, at = list(pieces), generator.randrange(len(pieces))
        damaged[at : at + generator.randrange(4)] = generator.sample(pieces, generator.randrange(3))
        try:
            load("".join(damaged), name)
        except NetworkError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused > 150
