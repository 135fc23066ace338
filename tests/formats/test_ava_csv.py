import csv
import random
import re
from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_rows import person, save, save_run

from asdcli.core.errors import InputError
from asdcli.evaluation import evaluate
from asdcli.formats.ava import COLUMNS, read_rows
from asdcli.outputs.exports import export

HEADER = ",".join(COLUMNS) + "\n"
BODY = (
    "-5KQ66BBWC4,902.04,0.1,0.2,0.3,0.4,SPEAKING_AUDIBLE,007,0.75\n"
    "NA,1.5,0,0.25,0.5,1,NOT_SPEAKING,Zoë,-1.5e-05\n"
    "1e3,3,0.5,0.5,0.75,0.625,SPEAKING_NOT_AUDIBLE,NA,2\n"
)


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def european(text):
    return text.replace(",", ";").replace(".", ",")


def spaced_out(text):
    width = text.splitlines()[0].count(",")
    return "\n" + text.replace("\n", f"\n\n{',' * width}\n  \n", 2) + ",,\n\n"


FORMS = {
    "plain": lambda text: text,
    "semicolons and decimal commas": european,
    "quoted decimal commas": each_line(
        lambda line: ",".join(f'"{cell.replace(".", ",")}"' for cell in line.split(","))
    ),
    "tabs": lambda text: text.replace(",", "\t"),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r"),
    "Unicode text": lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "blank rows": spaced_out,
    "letter case": lambda text: re.sub(
        r"\w*SPEAKING\w*|video_id|entity_\w+", lambda m: m[0].replace("_", " ").title(), text
    ),
    "spaces": lambda text: text.replace(",", " , "),
    "title": lambda text: "Results, final\n\nSaved;2026\n" + text,
    "sep line": lambda text: "sep=;\n" + european(text),
    "trailing separators": each_line(lambda line: line + ",,"),
    "a column of notes": each_line(lambda line: line + ",note"),
    "no final newline": str.rstrip,
}


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_is_body(rows):
    assert rows.video_ids.tolist() == ["-5KQ66BBWC4", "NA", "1e3"]
    assert rows.entity_ids.tolist() == ["007", "Zoë", "NA"]
    assert rows.times.tolist() == [902.04, 1.5, 3]
    assert rows.boxes[:2].tolist() == [[0.1, 0.2, 0.3, 0.4], [0, 0.25, 0.5, 1]]
    assert rows.labels.tolist() == [1, 0, 2]
    assert rows.scores.tolist() == [0.75, -1.5e-05, 2]


@pytest.mark.parametrize("header", [HEADER, ""], ids=["header", "headerless"])
@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_read_alike(tmp_path, form, header):
    assert_is_body(read_rows(write(tmp_path / "a.csv", FORMS[form](header + BODY)), True))


@pytest.mark.parametrize(
    ("id", "encoding"), [("№1", "utf-8"), ("€", "utf-8"), ("Ã", "utf-8"), ("ÅÄÖ", "cp1252")]
)
@pytest.mark.parametrize("count", [1, 4, 700])
def test_ids_that_look_like_no_language_keep_their_letters(tmp_path, id, encoding, count):
    path = save(tmp_path / "a.csv", person(f"{id}:0", np.arange(count) / 25, video=id))
    write(path, path.read_text(encoding="utf-8").encode(encoding))
    assert set(read_rows(path).video_ids) == {id}


def test_columns_go_by_name(tmp_path):
    text = each_line(lambda line: ",".join(["7", *reversed(line.split(","))]))(HEADER + BODY)
    assert_is_body(read_rows(write(tmp_path / "a.csv", text), True))


@pytest.mark.parametrize("form", FORMS)
def test_ap_is_the_official_scripts(shared, tmp_path, form):
    folder, shuffle = shared / "reference" / "ap", random.Random(form).shuffle
    for line in (folder / "expected.tsv").read_text().splitlines():
        name, expected = line.split()
        paths = []
        for kind in ("labels", "predictions"):
            lines = (folder / f"{name}-{kind}.csv").read_text().splitlines(keepends=True)
            header = [lines.pop(0)] if lines[0].startswith("video_id") else []
            shuffle(lines)
            paths.append(write(tmp_path / f"{kind}.csv", FORMS[form]("".join(header + lines))))
        result = evaluate(*paths)
        assert result.protocol == "official"
        assert result.ap == pytest.approx(float(expected), abs=1e-9)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("v,1,0.1,0.2,0.3,0.4,TALKING,a,0.5", "unknown label 'TALKING'"),
        ("v,1,10,20,30,40,NOT_SPEAKING,a,0.5", "in pixels"),
        ("v,1,0.5,0.5,0.1,0.1,NOT_SPEAKING,a,0.5", "ends before it starts"),
        ("NA,1.50,0,0,1,1,NOT_SPEAKING,Zoë,0.5", r"duplicate row for Zoë .*line 6\)"),
        ("v,1,0.1,0.2,0.3,0.4,NOT_SPEAKING,a,", "score is missing"),
        ("v,1,0.1,0.2,0.3,0.4,NOT_SPEAKING,a,nan", "score 'nan' is not a number"),
        ("v,1,0.1,0.2,0.3,0.4,NOT_SPEAKING,a", "8 columns where other rows have 9"),
        ("v,0:01,0.1,0.2,0.3,0.4,NOT_SPEAKING,a,0.5", "frame_timestamp '0:01' is not a number"),
        ('v,"1,200",0.1,0.2,0.3,0.4,NOT_SPEAKING,a,0.5', "'1,200' is ambiguous"),
        ("v,1,0.1,0.2,0.3,0.4,NOT_SPEAKING,,0.5", "id is missing"),
        ("#NAME?,1,0.1,0.2,0.3,0.4,NOT_SPEAKING,a,0.5", "took an id for a formula"),
    ],
)
def test_a_bad_row_is_named_by_file_line_and_cause(tmp_path, row, cause):
    path = write(tmp_path / "bad.csv", f"Title\n{HEADER}\n,,,,,,,,\n{BODY}{row}\n")
    with pytest.raises(InputError, match=rf"bad\.csv, line 8: .*{cause}"):
        read_rows(path, need_scores=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no AVA rows"),
        (b"PK\x03\x04\x00\x00\x81\xff" * 9, "not a text file"),
        ("v,soon,0.1,0.2,0.3,0.4,NOT_SPEAKING,a,1\n" + BODY, "line 1: frame_timestamp 'soon'"),
        (HEADER.replace("label", "kind") + BODY, "line 1: no column for label"),
        (HEADER.replace("label", "Score") + BODY, "two columns are named score"),
        ("v,1,0,0,1,1,NOT_SPEAKING,a\n", "no column for score"),
        ("v,1,0,0,1,1,NOT_SPEAKING,a,0,a:0\n", "no column for score"),  # TalkNet's label_id
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"bad\.csv.*{cause}"):
        read_rows(write(tmp_path / "bad.csv", content), need_scores=True)


def test_lines_are_counted_across_blocks(tmp_path):
    lines = [f"{'v' * 200},{n},0,0,1,1,NOT_SPEAKING,a\n" for n in range(25_000)]
    path = write(tmp_path / "long.csv", "".join(lines))
    assert read_rows(path).times.tolist() == list(range(25_000))
    with pytest.raises(InputError, match="line 25002: unknown label"):
        read_rows(write(path, "".join(["\n", *lines, "v,0,0,0,1,1,YES,a"])))


def test_a_folder_is_read_as_one_file(tmp_path):
    first, *rest = BODY.splitlines(keepends=True)
    write(tmp_path / "a.csv", first)
    write(tmp_path / "b.CSV", HEADER + "".join(rest))
    write(tmp_path / "c.csv", HEADER)
    write(tmp_path / "._a.csv", b"\x00\x05\x16\x07")
    assert_is_body(read_rows(tmp_path))
    write(tmp_path / "d.csv", first)
    with pytest.raises(InputError, match=r"d\.csv, line 1: duplicate .*a\.csv, line 1"):
        read_rows(tmp_path)


@given(
    id=st.text("'=+-@\",;|(7aé_ ", min_size=1, max_size=6).filter(lambda id: id == id.strip()),
    times=st.lists(st.floats(0, 1e5), unique=True, max_size=5),
    box=st.lists(st.floats(0, 1), min_size=4, max_size=4).map(sorted),
    score=st.floats(width=32, allow_infinity=False),
)
def test_written_rows_come_back(tmp_path_factory, id, times, box, score):
    rows = person(id, times, box, speaking=2, score=score, video=id)
    back = read_rows(save(tmp_path_factory.getbasetemp() / "round-trip.csv", rows))
    back = replace(back, scores=back.scores.astype(np.float32))
    for field in fields(rows):
        np.testing.assert_array_equal(getattr(back, field.name), getattr(rows, field.name))


def test_formulas_are_guarded_and_ava_ids_are_not(tmp_path):
    ids = ["-5KQ66BBWC4_0900_0960:1", "=1+1", "@SUM(A1)", "-2+f(1)"]
    path = save(tmp_path / "a.csv", *(person(id, [0]) for id in ids))
    written = [row["entity_id"] for row in csv.DictReader(path.read_text().splitlines())]
    assert written == [ids[0], "'=1+1", "'@SUM(A1)", "'-2+f(1)"]


def test_submissions_label_every_row_as_speaking(tmp_path):
    run = save_run(tmp_path / "v", person("a", [0, 0.04], speaking=[0, 1], score=[0.25, 0.75]))
    expected = (
        "v,0.0,0.1,0.2,0.3,0.6,SPEAKING_AUDIBLE,a,0.25\n"
        "v,0.04,0.1,0.2,0.3,0.6,SPEAKING_AUDIBLE,a,0.75\n"
    )
    for format, header in (("ava-official", ""), ("ava-talknet", HEADER)):
        assert export(run, format=format).read_text() == header + expected
