import gzip
import logging
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import mcmc_barriers as mb

CASES = Path(__file__).parent / "cases"
MATRIX, NAMES = np.array([[1, 0.5, -2], [0.25, 1, 3], [4, 1e-3, 1]]), ("a", "b c", "é")
CLEAN = ",a,b c,é\na,1,0.5,-2\nb c,0.25,1,3\né,4,1e-3,1\n"
TABLE = "age,Y,dose\n1,10,2.5\n3,20,4\n5,30,6\n7,40,8\n"
MARKET = "%%MatrixMarket matrix"
PATH = np.array([[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0]])


def saved(folder, text, name="data.csv", encoding="utf-8"):
    (path := folder / name).write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").replace("\n", "\r\n"),
        "\ufeffCorrelations, 2020\n\n" + CLEAN + "\n,,,\nSource: a survey\n",
        "# a comment\n" + CLEAN.replace("\n", ",,\n").replace("\nb", "\n,,,\nb"),
        CLEAN[1:],
        "name" + CLEAN,
        '"a" "b c" "é"\n"a" 1 0.5 -2\n"b c" 0.25 1 3\n"é" 4 1e-3 1\n',
        "a,b c,é\n1,0.5,-2\n0.25,1,3\n4,1e-3,1\n",
        "a,1,0.5,-2\nb c,0.25,1,3\né,4,1e-3,1\n",
        ",a,b c,é\nÉ,4,1e-3,1\nA,1,0.5,-2\nB.C,0.25,1,3\n",
        ",a,b c,é\n0,1,0.5,-2\n1,0.25,1,3\n2,4,1e-3,1\n",
        '"a" "b c" "é"\n"a" 1,0 0,5 -2\n"b c" 0,25 1 3\n"é" 4 0,001 1\n',
    ],
)
def test_a_matrix_as_people_save_it(text, tmp_path):
    found = mb.read_tensor(saved(tmp_path, text))
    np.testing.assert_array_equal(found.data, MATRIX)
    assert found.names == NAMES


@pytest.mark.parametrize(("header", "delimiter"), [("the covariance matrix", " "), ("n=3, k=2, seed=0", ",")])
def test_a_comment_in_prose_is_not_a_header(header, delimiter, tmp_path):
    np.savetxt(tmp_path / "m.txt", MATRIX, header=header, delimiter=delimiter)
    assert mb.read_tensor(tmp_path / "m.txt").names is None


def test_excels_unicode_text(tmp_path):
    assert mb.read_tensor(saved(tmp_path, CLEAN.replace(",", "\t"), encoding="utf-16")).names == NAMES


@given(st.integers(2, 6), st.sampled_from(",;\t "), st.booleans(), st.booleans(), st.integers(0, 99))
def test_numbers_as_names_are_told_from_data(tmp_path_factory, n, separator, header, index, seed):
    values, path = np.random.default_rng(seed).standard_normal((n, n)), tmp_path_factory.mktemp("m") / "m.csv"
    pd.DataFrame(values).to_csv(path, sep=separator, header=header, index=index)
    np.testing.assert_array_equal(mb.read_tensor(path).data, values)


@pytest.mark.parametrize("text", ["1\n2\n-3\n", "score\n1\n2\n-3\n", "1,2,-3\n", "x,y,z\n1,2,-3\n", "x,1\ny,2\nz,-3\n"])
def test_a_vector(text, tmp_path):
    found = mb.read_tensor(saved(tmp_path, text))
    assert found.data.tolist() == [1, 2, -3]
    assert found.names == (("x", "y", "z") if "x" in text else None)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "# " + TABLE,
        "# " + TABLE.replace(",", " ").replace("Y", "y"),
        "Unnamed: 0,age,Y,dose\n0,1,10,2.5\n1,3,20,4\n2,5,30,6\n3,7,40,8\n",
        "A trial\n" + TABLE.replace(",", ";").replace(".", ","),
        ",age,Y,dose\n0,1,10,2.5\n1,3,20,4\n2,5,30,6\n3,7,40,8\n",
        "who,age,Y,dose\nann,1,10,2.5\nbo,3,20,4\ncy,5,30,6\ndi,7,40,8\n",
    ],
)
def test_a_regression_table(text, tmp_path):
    (design, response), _, names = mb.read_regression(saved(tmp_path, text), "y")
    assert (design.tolist(), response.tolist()) == ([[1, 2.5], [3, 4], [5, 6], [7, 8]], [10, 20, 30, 40])
    assert names == ("age", "dose")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("c a path\np edge 4 3\nn 1 9\ne 1 2\ne 3 2\ne 3 4\n", "1234"),
        ("P COL 4 6\r\nE 1 2\r\nE 2 1\r\nE 3 2\r\nE 2 3\r\nE 3 4\r\nE 4 3\r\n", "1234"),
        ("e 1 2\ne 3 2\ne 3 4\n", "1234"),
        ("p tw 4 3\n1 2\n3 2\n3 4\n", "1234"),
        ("source,target\n1,2.0\n2,3.0\n3,4.0\n", "1234"),
        ("1.000e+00 2.000e+00\n2.000e+00 1.000e+01\n1.000e+01 1e+05\n", ["1", "2", "10", "100000"]),
        ("10 9 {}\n2 1 {'weight': np.float64(0.5)}\n9 2 {}\n", ["1", "2", "9", "10"]),
        ("#a C# {}\nC# b {}\nb c {}\n", ["#a", "C#", "b", "c"]),
        ("a b,b c,{}\nb c,c,{'x': 1, 'y': 2}\nc,d,{}\n", ["a b", "b c", "c", "d"]),
        ("1 2\n3\t2\n\n3  4\n4 4\n", "1234"),
        ("# from zero\nu,v\n0,1\n2,1\n2,3\n", "0123"),
        ("Friends;2024\nfrom;to\nc;b\na;b\nc;e\n", "abce"),
        ("# FromNodeId\tToNodeId\n0\t1\n2\t1\n2\t3\n", "0123"),
        ("Source;Target\nc;b\na;b\nc;e\n", "abce"),
        (",a,b,c,d\na,0,1,0,0\nb,1,0,1,0\nc,0,1,0,1\nd,0,0,1,0\n", "abcd"),
    ],
)
def test_a_graph(text, names, tmp_path):
    found = mb.read_graph(saved(tmp_path, text))
    np.testing.assert_array_equal(found.data, PATH)
    assert found.names == tuple(names)


@pytest.mark.parametrize("names", [("0", "1"), ("2019", "b"), ("% fat", "b")])
def test_features_with_odd_names(names, tmp_path):
    found = mb.read_regression(saved(tmp_path, ",".join(names) + ",y\n1,2,3\n4,5,6\n7,8,9\n"))
    assert (found.names, found.data[1].tolist()) == (names, [3, 6, 9])


def test_numpy_files(tmp_path):
    np.save(tmp_path / "y.npy", MATRIX)
    np.savez(tmp_path / "y.npz", Y=MATRIX, signal=[0, 1, 1], names=NAMES)
    np.savez(tmp_path / "r.npz", X=MATRIX[:2], y=[[1], [2]])
    np.testing.assert_array_equal(mb.read_tensor(tmp_path / "y.npy").data, MATRIX)
    instance = mb.SparsePCA(3, 2, 0).observe(*mb.read_tensor(tmp_path / "y.npz"))
    assert (instance.names, instance.signal.tolist(), mb.search(instance).best.names) == (NAMES, [0, 1, 1], NAMES[1:])
    assert mb.read_regression(tmp_path / "r.npz").data[1].tolist() == [1, 2]
    np.save(tmp_path / "objects.npy", np.array([{}]))
    with pytest.raises(ValueError, match="Python objects"):
        mb.read_tensor(tmp_path / "objects.npy")


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (mb.read_tensor, "", "is empty"),
        (mb.read_tensor, CLEAN.replace("0.25", "NA"), "line 3: column 'a' has 'NA'"),
        (mb.read_tensor, CLEAN.replace("0.25", ""), "line 3: column 'a' is empty"),
        (mb.read_tensor, CLEAN.replace(",-2", ""), "line 2: column 'é' is empty"),
        (mb.read_tensor, CLEAN.replace("\né", "\nz"), "different names"),
        (mb.read_tensor, "a,a\n1,2\n3,4\n", "used 2 times"),
        (mb.read_tensor, "1;1,000\n2,500;1\n", "decimals or thousands"),
        (mb.read_tensor, "1,2\n3,4\n5,6\n7,8\n", "not square"),
        (mb.read_regression, TABLE.replace("Y", "out"), "no single column named 'y'"),
        (mb.read_regression, TABLE.replace("1,10,2.5", "NA,NA,2.5"), "line 2"),
        (mb.read_regression, TABLE.replace("7,40,8", "7,,"), "line 5"),
        (mb.read_regression, "id,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "may be a sample or a summary"),
        (mb.read_regression, "on,x,y\nTRUE,1,2\nFALSE,3,4\nTRUE,5,7\n", "line 2: column 'on' has 'TRUE'"),
        (mb.read_regression, "fat,x,y\n12%,1,2\n7%,3,4\n9%,5,7\n", "column 'fat' has '12%'"),
        (mb.read_regression, "z,x,y\nNA,1,2\nNA,3,4\n1,5,7\n", "line 2: column 'z' has 'NA'"),
        (mb.read_regression, "id,x,y\n" + "".join(f"{at},1,2\n" for at in range(1, 7)), "'id' may name the rows"),
        (mb.read_tensor, "0.5,1.5\n2.5,3.5\n4.5,5.5\n", "not square"),
        (mb.read_tensor, "0.5,1.5,2.5\n3.5,4.5,5.5\n", "not square"),
        (mb.read_tensor, "x\n1.5\n2.5\nNA\n", "line 4"),
        (mb.read_tensor, "x\n#DIV/0!\n1.5\n2.5\n", "line 2: column 'x' has '#DIV/0!'"),
        (mb.read_regression, TABLE.replace("\n1,", "\n,"), "line 2: column 'age' is empty"),
        (mb.read_graph, "source\na\nb\n", "one column"),
        (mb.read_graph, "1 2 {}\n2 3 {}\n3", "not a whole edge"),
        (mb.read_tensor, "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n2 1 5\n1 2 5\n", "listed twice"),
        (mb.read_regression, "a,y\n1.5,2,3\n2.5,4,6\n", "a name is missing"),
        (mb.read_tensor, "NA\n1.5\n2.5\n", "line 1"),
        (mb.read_tensor, 'x\n1.5\n""\n2.5\n', "line 3: the value is missing"),
        (mb.read_tensor, "score\n12,5\n17,25\n", "may mark decimals"),
        (mb.read_tensor, "0\n1.5\n2.5\n", "a header or data"),
        (mb.read_tensor, "PK\3\4\24\0\6\0", "not a text file"),
        (mb.read_graph, "V1,V2\na,b\nb,c\n", "'V1 V2' may be an edge or a header"),
        (mb.read_graph, "0,1\n1,2\n2,3\n", "'0 1' may be an edge or a header"),
        (mb.read_graph, "3 2\n1 2\n1 3\n", "numbers of vertices and edges"),
        (mb.read_graph, "1,2x\n2,3\n3,4\n", "line 1"),
        (mb.read_graph, "source,target\nhub,1\n1,2\n2,3\n3,4\n", "line 2"),
        (mb.read_graph, "source,target\na,b\nsource,target\nb,c\n", "line 3: the header is repeated"),
        (mb.read_graph, "source,target\na b,c d\nc d,e f\ne f,\n", "line 4: .* one is missing"),
        (mb.read_graph, "4 3\n1 2\n2 1\n2 3\n3 2\n3 4\n4 3\n", "numbers of vertices and edges"),
        (mb.read_graph, "10 20\n1 2\n2 3\n3 4\n", "numbers of vertices and edges"),
        (mb.read_graph, "#a.py\n# GMT Mon\n# \n0 2\n1 {}\n2 {}\n", "adjacency list"),
        (mb.read_graph, '<graphml><graph id="a"/><graph id="b"/></graphml>', "more than one graph"),
        (mb.read_graph, f"{MARKET} coordinate pattern general\n2 3 1\n1 3\n", "must be square"),
        (mb.read_tensor, f"{MARKET} coordinate real general\n2 2 1\n1 2 1,5\n", "1,5"),
        (mb.read_tensor, f"{MARKET} coordinate real general\n2 2 1\n1 2 1.5D+02\n", "1.5D"),
        (mb.read_tensor, f"{MARKET} coordinate integer general\n2 2 1\n1 2 1.5\n", "1.5"),
        (mb.read_tensor, f"{MARKET} array real symmetric\n3 3\n1\n2\n3\n4\n5\n", "cut short"),
        (mb.read_tensor, "x\n1.5\n2.5\nnot measured\n", "line 4"),
        (mb.read_regression, "car,x,y\nFiat 128,1,2\nDatsun 710,3,4\nVolvo 142E,,\n", "line 4: .*missing values"),
        (mb.read_regression, TABLE + "16,100,20.5\n", "line 6: .* may be a sample or a summary"),
        (mb.read_regression, "g;x;y\na;1;2\nb;2;4\nc;8;5\nMittel;3,67;3,67\n", "line 5: .* or a summary"),
        (mb.read_regression, ",Unnamed: 0,x,y\n0,7,1,2\n1,3,2,1\n", "'Unnamed: 0' may name the rows"),
        (mb.read_regression, ",X,x,y\n" + "".join(f"{at},{at},1,2\n" for at in range(1, 7)), "'X' may name the rows"),
        (mb.read_regression, "patient_id,x,y\n101,1,2\n205,2,1\n", "'patient_id' may name the rows"),
        (mb.read_regression, "cost;x;y\n5 000;1;2\n12 000;2;1\n", "column 'cost' has '5 000'"),
        (mb.read_regression, "dose,x,y\n5mg,1,2\n10mg,2,1\n", "column 'dose' has '5mg'"),
        (mb.read_regression, "a,b,y\n3,1,2,3\n3,2,3,4\n", "a name is missing"),
        (mb.read_graph, "a,b\nb,NA\n", "line 2"),
        (mb.read_graph, "p edge 4 3\ne 1 2\ne 3 2\n", "cut short"),
        (mb.read_graph, "p edge 3 2\ne 1 2\ne 3 4\n", "line 3: the graph has only 3"),
        (mb.read_graph, "1 2\n2 3\n3\n", "line 3"),
        (mb.read_graph, "ann bo\nbo cy\ncy Ann\n", "may be one vertex"),
        (mb.read_regression, TABLE.replace("\n1,", "\n#DIV/0!,"), "line 2: column 'age' has '#DIV/0!'"),
        (mb.read_graph, "".join(f"{at} {at + 1} 0.5\n" for at in range(9)), "line 1: an edge must be two"),
    ],
)
def test_what_cannot_be_read_names_its_cause(read, text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(saved(tmp_path, text))


def edges_of(found):
    return {frozenset((found.names[one], found.names[other])) for one, other in np.argwhere(found.data)}


def pairs(text):
    return {frozenset(pair.split("-")) for pair in text.split()}


@pytest.mark.parametrize(
    ("name", "layout", "vertices", "edges"),
    [
        ("gaps.txt", {}, 4, "10-20 20-30 10-30 30-5000"),
        ("networkx.edgelist", {}, 6, "1-2 2-3 1-3 3-4 4-5 5-6"),
        ("weighted.csv", {}, 4, "a-b b-c a-c c-d"),
        ("graph.mtx", {}, 4, "1-2 1-3 2-3 3-4"),
        ("pair.gml", {}, 2, "1-2"),
        ("pandas_edges.csv", {"header": True}, 4, "0-2 1-2 2-3"),
        ("pandas_edges.csv", {"header": False}, 4, "0-1 0-2 1-2 2-3"),
    ],
)
@pytest.mark.parametrize("gzipped", [False, True])
def test_graphs_that_other_tools_wrote(name, layout, vertices, edges, gzipped, tmp_path):
    path = CASES / name
    if gzipped:
        (path := tmp_path / f"{name}.gz").write_bytes(gzip.compress((CASES / name).read_bytes()))
    found = mb.read_graph(path, **layout)
    assert (found.n, edges_of(found)) == (vertices, pairs(edges))


@pytest.mark.parametrize(
    ("name", "layout", "entries"),
    [
        ("matrix.mtx", {}, [[0, 0.5, 0], [0.5, 0, -1.5], [0, -1.5, 0]]),
        ("series.csv", {"header": True}, [4, 7, 9]),
        ("series.csv", {"header": False}, [0, 4, 7, 9]),
        ("corner.csv", {"header": True}, [[1, 0.5, 0.2], [0.5, 1, 0.1], [0.2, 0.1, 1]]),
        ("corner.csv", {"header": False}, [[0, 1, 2, 3], [1, 1, 0.5, 0.2], [2, 0.5, 1, 0.1], [3, 0.2, 0.1, 1]]),
    ],
)
def test_matrices_that_other_tools_wrote(name, layout, entries):
    assert mb.read_tensor(CASES / name, **layout).data.tolist() == entries


@pytest.mark.parametrize(
    ("name", "layout", "response"),
    [
        ("hash_name.csv", {}, [3, 4, 2, 1]),
        ("summary_row.csv", {"footer": 0}, [3, 4, 2, 1]),
        ("summary_row.csv", {"footer": 1}, [3, 4, 2]),
        ("last_row.csv", {"footer": 1}, [3, 4, 2]),
    ],
)
def test_no_sample_is_dropped_or_invented(name, layout, response):
    found = mb.read_regression(CASES / name, **layout)
    assert (found.data[1].tolist(), found.names) == (response, ("a", "b"))


@pytest.mark.parametrize(
    ("read", "name", "message"),
    [
        (mb.read_regression, "last_row.csv", "line 5: .*missing values"),
        (mb.read_graph, "pandas_edges.csv", "may be an edge or a header; give header="),
        (mb.read_tensor, "series.csv", "may be a header or data; give header="),
        (mb.read_tensor, "corner.csv", "may be a header or data; give header="),
        (mb.read_regression, "summary_row.csv", "line 5: .* may be a sample or a summary; give footer="),
    ],
)
def test_a_file_with_two_readings_names_the_option_that_settles_it(read, name, message):
    with pytest.raises(ValueError, match=message):
        read(CASES / name)


@given(st.integers(0, 99), st.sampled_from(["gml", "graphml", "edgelist", "mtx", "mat", "clq"]))
def test_a_graph_comes_back_whole_or_is_refused_when_cut(tmp_path_factory, seed, kind):
    graph, path = nx.gnm_random_graph(8, 22, seed), tmp_path_factory.mktemp("g") / f"graph.{kind}"
    if kind == "clq":
        path.write_text("p edge 8 22\n" + "".join(f"e {one + 1} {other + 1}\n" for one, other in graph.edges))
    elif kind == "mtx":
        scipy.io.mmwrite(path, nx.to_scipy_sparse_array(graph))
    elif kind == "mat":
        scipy.io.savemat(path, {"A": nx.to_scipy_sparse_array(graph).astype(float)})
    else:
        getattr(nx, f"write_{kind}")(graph, path)
    found = mb.read_graph(path)
    order = np.argsort(np.array(found.names or range(8), int))
    np.testing.assert_array_equal(found.data[order][:, order], nx.to_numpy_array(graph))
    lines = path.read_bytes().splitlines(keepends=True)
    half = b"".join(lines[:12] if kind == "clq" else [path.read_bytes()[: path.stat().st_size // 2]])
    path.write_bytes(half)
    if kind != "edgelist":  # It declares no count.
        with pytest.raises(ValueError, match=path.name):
            mb.read_graph(path)


def test_isolated_vertices_are_kept_where_a_count_is_declared(tmp_path):
    assert mb.read_graph(saved(tmp_path, "5 2\n1 2\n1 3\n"), header=True).n == 5
    assert mb.read_graph(saved(tmp_path, "p edge 5 4\ne 1 2\ne 1 3\n"), header=False).n == 5
    assert mb.read_graph(saved(tmp_path, "p edge 5 0\n")).n == 5
    assert mb.read_graph(saved(tmp_path, "# a path\n5 2\n1 2\n1 3\n"), header=True).n == 5
    with pytest.raises(ValueError, match="cut short"):
        mb.read_graph(saved(tmp_path, "5 4\n1 2\n1 3\n"), header=True)


def test_columns_can_be_named_or_left_out(tmp_path):
    path = saved(tmp_path, "id,sex,age,y,dose,remark\n7,f,1,10,2.5,\n9,m,3,20,4,late\n12,f,5,30,6,\n")
    for layout in {"features": ["age", "dose"]}, {"ignore": ["id", "sex", "remark"]}:
        (design, response), _, names = mb.read_regression(path, **layout)
        assert (design.tolist(), response.tolist(), names) == (
            [[1, 2.5], [3, 4], [5, 6]],
            [10, 20, 30],
            ("age", "dose"),
        )
    assert mb.read_regression(path, features=["dose", "id"]).data[0][0].tolist() == [2.5, 7]
    with pytest.raises(ValueError, match="no 'weight'"):
        mb.read_regression(path, ignore=["id", "weight"])
    assert mb.read_graph(saved(tmp_path, "1 2 0.5\n2 3 0.7\n3 4 1\n"), ignore=[3]).n == 4
    assert mb.read_tensor(saved(tmp_path, "1;1,000\n2,500;1\n"), decimal=",").data.tolist() == [[1, 1], [2.5, 1]]
    assert mb.read_tensor(saved(tmp_path, "1;1,000\n2,500;1\n"), decimal=".").data.tolist() == [[1, 1000], [2500, 1]]


def test_a_matlab_regression(tmp_path):
    scipy.io.savemat(tmp_path / "r.mat", {"X": MATRIX, "y": [[1], [2], [3]], "names": np.array(NAMES, object)})
    (design, response), _, names = mb.read_regression(tmp_path / "r.mat")
    assert (design.tolist(), response.tolist(), names) == (MATRIX.tolist(), [1, 2, 3], NAMES)


def test_whatever_is_skipped_is_a_warning(tmp_path, caplog):
    path = saved(tmp_path, "A trial\n" + TABLE + "Source: a survey\n")
    with caplog.at_level(logging.WARNING):
        mb.read_regression(path)
    assert caplog.messages == [f"Read {path}: 4 samples of 2 features; the header on line 2; skipped lines 1, 7."]


def test_a_row_of_which_all_is_missing_is_a_warning(tmp_path, caplog):
    table = pd.DataFrame([[1, 2], [np.nan, np.nan], [3, 5], [np.nan, np.nan]], columns=["x", "y"])
    with caplog.at_level(logging.WARNING):
        mb.read_regression(saved(tmp_path, table.to_csv(index=False)))
        mb.read_tensor(saved(tmp_path, "x\n1.5\n\n2.5\n\n"))
    assert [message.rpartition("; ")[2] for message in caplog.messages] == ["skipped lines 3, 5.", "skipped lines 3."]


def test_a_footer_that_is_counted_too_short_leaves_no_summary_as_a_sample(tmp_path):
    path = saved(tmp_path, "g,x,y\nann,1,2\nbo,3,1\ncy,4,4\nTotal,8,7\n\nFrom a survey\nAll in kg\n")
    with pytest.raises(ValueError, match=r"'Total' may be .* notes included"):
        mb.read_regression(path, footer=1)
    assert mb.read_regression(path, footer=3).data[1].tolist() == [2, 1, 4]
    assert mb.read_regression(path, footer=0).data[1].tolist() == [2, 1, 4, 7]


def test_arrays_are_taken_by_their_own_names(tmp_path):
    np.savez(tmp_path / "r.npz", X=MATRIX, x=-MATRIX, y=[1, 2, 3], Y=[4, 5, 6], z=[7, 8, 9])
    design, response = mb.read_regression(tmp_path / "r.npz").data
    assert (design.tolist(), response.tolist()) == (MATRIX.tolist(), [1, 2, 3])
    assert mb.read_regression(tmp_path / "r.npz", response="z").data[1].tolist() == [7, 8, 9]
    scipy.io.savemat(tmp_path / "m.mat", {"A": MATRIX, "a": -MATRIX})
    with pytest.raises(ValueError, match="holds A, a"):
        mb.read_tensor(tmp_path / "m.mat")


@pytest.mark.parametrize("array", [MATRIX, MATRIX + MATRIX.T, MATRIX - MATRIX.T, MATRIX[:, :1]])
def test_matrices_as_scipy_saves_them(array, tmp_path):
    scipy.io.mmwrite(tmp_path / "dense.mtx", array)
    scipy.io.mmwrite(tmp_path / "sparse.mtx", scipy.sparse.coo_array(array))
    scipy.sparse.save_npz(tmp_path / "sparse.npz", scipy.sparse.csr_array(array))
    for name in "dense.mtx", "sparse.mtx":
        assert mb.read_tensor(tmp_path / name).data.tolist() == array.squeeze().tolist()
    assert mb.read_tensor(tmp_path / "sparse.npz").data.tolist() == array.tolist()


def test_pandas_with_spaces_or_with_quoted_decimal_commas(tmp_path):
    assert mb.read_tensor(saved(tmp_path, pd.Series(MATRIX[0]).to_csv(sep=" "))).data.tolist() == MATRIX[0].tolist()
    path = saved(tmp_path, pd.DataFrame(MATRIX).to_csv(decimal=","))
    assert mb.read_tensor(path, decimal=",").data.tolist() == MATRIX.tolist()


def test_observe_takes_tables_sparse_matrices_and_graphs_with_their_names():
    table, model = pd.DataFrame(MATRIX, NAMES, NAMES), mb.SparsePCA(3, 2, 0)
    instance = model.observe(table.iloc[::-1], pd.Series([1, 1, 0], NAMES[::-1]))
    assert (instance.data.tolist(), instance.names, instance.signal.tolist()) == (MATRIX.tolist(), NAMES, [0, 1, 1])
    assert model.observe(pd.DataFrame(MATRIX)).names is None
    assert model.observe(scipy.sparse.csr_array(MATRIX)).digest == instance.digest
    weighted = nx.relabel_nodes(nx.from_numpy_array(MATRIX, create_using=nx.DiGraph), dict(enumerate(NAMES)))
    assert (model.observe(weighted).digest, model.observe(weighted).names) == (instance.digest, NAMES)

    regression, response = mb.SparseRegression(3, 2, 3, 1.0), pd.Series([1, 2, 3], NAMES)
    for data in (table, response[::-1]), table.assign(y=response), (scipy.sparse.csr_array(MATRIX), [1, 2, 3]):
        assert regression.observe(data).digest == regression.observe((MATRIX, [1, 2, 3])).digest
    assert regression.observe((table, response)).names == NAMES
    with pytest.raises(ValueError, match="same index"):
        regression.observe((table, pd.Series([1, 2, 3])))
    with pytest.raises(TypeError, match="column 'a' must hold numbers"):
        regression.observe((table.assign(a="text"), response))

    path = nx.path_graph("abcd")
    path.edges["a", "b"]["weight"] = 4
    instance = mb.PlantedSubgraph(4, 2).observe(path)
    assert (instance.data.tolist(), instance.names) == (PATH.tolist(), tuple("abcd"))


def test_shuffled_numbers_beside_an_axis_without_labels_are_refused(tmp_path):
    table, model, order = pd.DataFrame(MATRIX), mb.SparsePCA(3, 2, 0), [2, 0, 1]
    graph = nx.Graph([(2, 0), (0, 1)])
    for data, signal in (table.iloc[order], None), (table[order], None), (graph, [0, 1, 1]):
        with pytest.raises(ValueError, match="by position or by number"):
            model.observe(data, signal)
    assert model.observe(graph, pd.Series([0, 1, 1], ["0", "1", "2"])).signal.tolist() == [1, 0, 1]
    for layout in {"index": False}, {"header": False}:
        table.loc[order, order].to_csv(tmp_path / "m.csv", **layout)
        found = mb.read_tensor(tmp_path / "m.csv")
        assert (found.data.tolist(), found.names) == (MATRIX[order][:, order].tolist(), ("2", "0", "1"))


def test_a_state_that_is_a_series_is_matched_by_name():
    state = pd.Series([1, 1, 0], NAMES[::-1])
    instance = mb.SparsePCA(3, 2, 0).observe(MATRIX, state, NAMES)
    assert instance.signal.tolist() == [0, 1, 1]
    assert instance.energy(state) == instance.energy([0, 1, 1]) != instance.energy([1, 1, 0])
    times = mb.hitting_times(instance, mb.Metropolis(1), target=1, start=state, max_steps=9, chains=2, workers=1)
    assert times.steps.tolist() == [0, 0]


def test_a_gzipped_file_is_refused_if_it_is_cut_short_or_would_not_fit(tmp_path, monkeypatch):
    packed, path = gzip.compress(b"1 2\n" * 10**6), tmp_path / "edges.gz"
    path.write_bytes(packed[:-20])
    with pytest.raises(ValueError, match="cut short"):
        mb.read_graph(path)
    path.write_bytes(packed)
    monkeypatch.setattr("mcmc_barriers.job.free_memory", lambda: 10**8)
    with pytest.raises(ValueError, match=r"would take 0\.16 GB"):
        mb.read_graph(path)
