import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator.errors import UserError
from annotator.formats import table
from annotator.formats.rows import Row
from annotator.label import Label, Source
from ml.pupil import Ellipse, Eye, Point, Polygon, Pupil, State

numbers = st.floats(-1e5, 1e5)
points = st.builds(Point, numbers, numbers)
words = st.text(st.sampled_from("=+-@'\",;\t\n a7é"), min_size=1, max_size=6).filter(lambda text: text == text.strip())
pupils = st.builds(
    Pupil,
    st.none() | st.sampled_from(State),
    points,
    st.none() | st.builds(Ellipse, numbers, numbers, numbers, numbers, numbers),
    st.none() | st.lists(points, min_size=3, max_size=6).map(Polygon.from_numbers),
)
rows = st.builds(
    Row,
    st.sampled_from(["a.png", "=cmd/é 1.png", "-x.png", " x.png"]),
    st.integers(0, 9),
    st.none() | words,
    st.sampled_from(Eye),
    st.builds(Label, pupils, st.sampled_from(Source), st.none() | words, st.booleans()),
    st.none() | st.floats(0, 1),
    st.dictionaries(st.sampled_from(["gaze", "=Glasses"]), words),
)

CLEAN = "image,subject,state,x,y,contour\nin/a.png,007,open,1.5,20.25,1.5 2 3 4 5 6\nb.png,8,closed,,,\n"


def read(text, encoding="utf-8"):
    return list(table.read_rows(io.BytesIO(text.encode(encoding))))


@given(st.lists(rows, max_size=4))
def test_a_table_reads_back_exactly(written):
    assert read("".join(table.write(written, ["gaze", "=Glasses"]))) == written


def test_text_cannot_become_a_formula():
    row = Row("=a.png", subject="=1+1", attributes={"note": "@SUM(A1)", "tilt": "-5"})
    cells = "".join(table.write([row], ["note", "tilt"])).splitlines()[1].split(",")
    assert [cell for cell in cells if cell] == ["./=a.png", "'=1+1", "'@SUM(A1)", "-5"]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("20.25", "20,25"),
        CLEAN.replace(",1.5,", ',"1,5",'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Pupils, week 3\n\n" + CLEAN.replace("\nb.png", "\n,,,,,\n\nb.png"),
        CLEAN.replace("image", "Image").replace(",x,", ",X,").replace("closed", "CLOSED"),
        CLEAN.replace(",", " , ").replace("in/", ".\\in\\"),
        CLEAN.replace("\n", ",,\n"),
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(saved):
    assert read(saved) == read(CLEAN)
    assert read(saved)[0].subject == "007"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('image,x,y\na.png,"1,234",5\n', "row 2: x: '1,234' could mean 1.234 or 1234"),
        ("image,x,y\na.png,1,5,2,5\n", "row 2: it has 5 cells"),
        ("title\n\nimage,x,y\n\na.png,nan,5\n", "row 5: x: 'nan' is not a number"),
        ("image,x,y\na.png,1e999,5\n", "not a number"),
        ("image,x,y\na.png,1,\n", "y is empty"),
        ("image,state\na.png,blink\n", "'blink' is not one of open, closed, hidden"),
        ("image,rx,ry\na.png,1,2\n", "needs a centre"),
        ("image,contour\na.png,1 2 3\n", "needs pairs"),
        ("image,contour\na.png,1 2 3 4 5 6.6.6\n", "not a number"),
        ("image,x,X\n", "the column 'x' twice"),
        ("file,x,y\na.png,1,2\n", "no header with a column named 'image'"),
        ('image,subject\na.png,"open\nb.png,x\n', "a quote is misplaced"),
        ("image\n../a.png\n", "leaves its folder"),
        ("image,subject\na.png,Zoë\n", "line 2: it is not UTF-8"),
    ],
)
def test_what_cannot_be_read_safely_is_named(text, message):
    with pytest.raises(UserError, match=message):
        read(text, "cp1252")
