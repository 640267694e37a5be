"""A lab's own table, under any name and with any columns."""

import pytest
from PIL import Image

from tests.annotator.formats import label_files
from tests.videos import counting, write_video

CIRCLE = {"x": "70.0", "y": "55.0", "rx": "14.0", "ry": "14.0", "angle": "0.0"}
OUR_HEADER = "image,subject,state,x,y,rx,ry,angle,source"
CENTRE = {"x": "70.0", "y": "55.0"}


@pytest.fixture
def folder(lab):
    (images := lab.scratch / "lab/images").mkdir(parents=True)
    Image.new("L", (160, 120), 90).save(images / "a.png")
    return images.parent


@pytest.fixture
def recording(lab):
    (folder := lab.scratch / "lab").mkdir()
    write_video(folder / "eye1.avi", counting(3), codec="ffv1", layout="gray")
    return folder


def mapped(*entries):
    return [f"--map={entry}" for entry in entries]


def said(row):
    return {name: cell for name, cell in row.items() if name not in ("image", "source", "time")}


@pytest.mark.parametrize(
    ("name", "text", "entries", "expected"),
    [
        ("labels.csv", "image,pupil_x,pupil_y,radius\nimages/a.png,70,55,14", [], CIRCLE),
        (
            "notes/gt.csv",
            "Week 3\nFile Name;Center X;Center Y;Diameter\nC:\\data\\images\\a.png;70,0;55;28",
            [],
            CIRCLE,
        ),
        ("gt.tsv", "id\tphoto\tcy\tcx\n7\ta.png\t55\t70", [], CENTRE | {"id": "7"}),
        ("gt.csv", 'file,note,x,y\na.png,"dim, wet, red",70,55', [], CENTRE | {"note": "dim, wet, red"}),
        ("gt.txt", "filename x y\na 70 55", [], CENTRE),
        ("gt.txt", "Week 3\na.png 70 55", [], CENTRE),
        ("gt.csv", "a.png,55,70,14", ["column 2=y", "column 3=x", "column 4=radius"], CIRCLE),
        ("gt.csv", "filename,xmin,ymin,xmax,ymax\na.png,56,41,84,69", [], CIRCLE),
        ("gt.csv", "file,x,y,w,h\na.png,56,41,28,28", ["x=x_min", "y=y_min", "w=width", "h=height"], CIRCLE),
        ("gt.csv", "file,width,height,x,y\na.png,160,120,70,55", [], CENTRE | {"width": "160", "height": "120"}),
        ("labels.csv", "image,x,y\na.png,0.440625,0.4625", ["x=x_share", "y=y_share"], CENTRE),
        ("gt.csv", "image,x,y,u,v\na.png,1,2,70,55", ["u=x", "v=y", "x=ignore"], CENTRE | {"original_y": "2"}),
        ("gt.csv", "image,x,y,blink,animal\na.png,NaN,NaN,1,m7", [], {"state": "closed", "subject": "m7"}),
        ("gt.csv", "file,class,xmin,ymin,xmax,ymax\na.png,iris,9,9,99,99\na.png,Pupil,56,41,84,69", [], CIRCLE),
        ("gt.csv", "file,class,xmin,ymin,xmax,ymax\na.png,0,9,9,99,99\na.png,1,56,41,84,69", ["1=pupil"], CIRCLE),
        ("gt.csv", "glint,5,5,a.png\npupil,70,55,a.png", ["column 2=x", "column 3=y"], CENTRE),
        ("gt.csv", "who,x,y\na,70,55", [], CENTRE),
        ("gt.txt", "# file x y\na.png 70 55", [], CENTRE),
        ("gt.txt", "# file x y\n1 a.png 70 55", [], CENTRE | {"#": "1"}),
        ("Results.csv", " ,Label,X,Y\n1,a.png:0055-0070,70,55", [], CENTRE),
        ("gt.csv", "file,x,y,state\na.png,,,Blink", [], {"state": "closed"}),
        ("gt.csv", "file,x,y,score\na.png,70,55,1", [], CENTRE | {"score": "1"}),
        ("gt.csv", "file,x,y,pupil_x,pupil_y\na.png,70,55,,", ["x=x", "y=y"], CENTRE),
        (
            "gt.csv",
            "file,x,y,pupil_x,pupil_y\na.png,1,2,70,55",
            ["pupil_x=x", "pupil_y=y"],
            CENTRE | {"original_x": "1", "original_y": "2"},
        ),
        (
            "gt.csv",
            "file,width,height,xmin,ymin,xmax,ymax\na.png,28,28,56,41,84,69",
            [],
            CIRCLE | {"width": "28", "height": "28"},
        ),
        (
            "gt.csv",
            "file,img_w,img_h,x,y\na.png,80,60,70,55",
            ["img_w=attribute"],
            CENTRE | {"img_w": "80", "img_h": "60"},
        ),
        ("gt.csv", "file,label,x,y\na.png,up,70,55", [], CENTRE | {"label": "up"}),
        ("gt.csv", "file,frame,eye,x,y\na.png,9,0,70,55", [], CENTRE | {"original_frame": "9", "original_eye": "0"}),
        (
            "Results.csv",
            " ,Label,X,Y,Major,Minor,Angle\n1,a.png,70,55,28,20,30",
            ["Major=width", "Minor=height"],
            CIRCLE | {"ry": "10.0", "angle": "150.0"},
        ),
        (
            "labels.csv",
            f"{OUR_HEADER}\nimages/a.png,,,0.440625,0.4625,,,,",
            ["x=x_share", "y=y_share"],
            CENTRE,
        ),
    ],
)
def test_a_labs_columns_are_guessed_or_mapped(lab, folder, name, text, entries, expected):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    lab.add(folder, *mapped(*entries), "--kind=eye")
    assert list(map(said, lab.rows())) == [expected]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("labels.csv", "image,x,y\nimages/a.png,0.44,0.46", "--map 'x=x_share' --map 'y=y_share'"),
        ("labels.csv", "image,u,v\nimages/a.png,70,55", "no column gives a label"),
        ("gt.csv", "file,p,q\na.png,70,55", "--map 'p=x' --map 'q=y'"),
        ("gt.csv", "a.png,56,41,84,69", "--map 'column 2=x'"),
        ("gt.csv", "file,x,y,w,h\na.png,56,41,28,28", "a box's corner or its centre"),
        ("gt.csv", "file,x,y,rx,ry,theta\na.png,70,55,9,8,0.5", "'theta=radians'"),
        ("gt.csv", "file,x,y,rx,ry,angle\na.png,70,55,9,8,0.5", "seem to be radians"),
        ("gt.csv", "file,gt_x,gt_y,pupil_x,pupil_y\na.png,1,2,3,4", "could both be x"),
        ("gt.csv", "file,lx,ly,rx,ry\na.png,40,50,120,50", "the subject's own"),
        ("gt.csv", "file,lefteye_x,lefteye_y,righteye_x,righteye_y\na.png,40,50,120,50", "'righteye_y=left_y'"),
        ("labels.csv", f"{OUR_HEADER}\nimages/a.png,,,0.44,0.46,,,,", "shares of the frame"),
        ("gt.csv", "file,x,y\na.png,0.4,0.5\na.png,0.4,0.5\na.png,-2,-2", "most centres lie in the first pixel"),
        ("gt.csv", "file,x (%),y (%)\na.png,44,46", "no column gives a label"),
        ("gt.csv", "file,width,height,xmin,ymin,xmax,ymax\na.png,80,60,28,20,42,34", "drawn on 80 x 60 pixels"),
        ("gt.csv", "file,image_width,image_height,x,y\na.png,80,60,35,27", "drawn on 80 x 60 pixels"),
        ("gt.csv", "file,x,y,pupil_x,pupil_y\na.png,10,20,70,55", "--map 'pupil_x=x' --map 'pupil_y=y'"),
        ("gt.csv", "file,x,y,radius\na.png,70,55,0.09", "every radius is under a pixel"),
        ("gt.csv", "file,x,y\na.png,300,200", "lies outside the frame"),
        ("gt.csv", "file,class,xmin,ymin,xmax,ymax\na.png,eye,9,9,99,99", "Choose the pupil's class with --class"),
        ("gt.csv", "file,what,x,y\na.png,glint,70,55", "Choose the pupil's class with --class"),
        ("labels.csv", "images/a.png,70,55\nimage,x,y", "row 1: it lies above the header"),
        ("gt.csv", "70,55,a.png\nx,y,file\n70,55,a.png", "row 1: it lies above the header"),
        ("train.txt", "a.png 1 3", "no column gives a label"),
        ("gt.txt", "001_01.png 56 41 84 69", "no column gives a label"),
        ("gt.csv", "file,x,y\nb.png,70,55", "row 2: b.png: the image is missing"),
        ("gt.csv", "frame,x,y\n0,70,55", "the video is missing"),
    ],
)
def test_a_table_that_may_be_misread_is_refused_with_the_option_that_reads_it(lab, folder, name, text, message):
    (folder / name).write_text(text)
    assert message in lab.add(folder, status=1)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("labels.csv", "image,dose,day\nimages/a.png,70,55", "no column gives a label"),
        ("gt.csv", "file,x,y\na.png,-1,-1", "1 row"),
        ("gt.csv", "file,x,y,major,minor\na.png,70,55,28,28", "whole or half axes"),
        ("labels.csv", "image,x,y\nimages/a.png,-1,-1", "1 row"),
        ("gt.csv", "file,x,y,valid\na.png,70,55,0", "marked as not valid"),
        ("gt.csv", "file,gaze_x,gaze_y\na.png,0.1,0.2", "gt.csv"),
        ("glints.csv", "file,x,y\na.png,70,55", "glints.csv"),
        ("mice.csv", "name,weight,dose\na,21,5", "mice.csv"),
        ("sizes.csv", "file,width,height\na.png,160,120", "sizes.csv"),
    ],
)
def test_what_is_not_read_as_a_label_is_counted(lab, folder, name, text, message):
    (folder / name).write_text(text)
    assert message in lab.add(folder, "--kind=eye").partition("Not imported")[2]


def test_a_row_may_have_both_eyes(lab, folder):
    (folder / "gt.csv").write_text("file,left_eye_x,left_eye_y,right_eye_x,right_eye_y\na.png,120,50,40,51")
    lab.add(folder)
    assert [(row["eye"], row["x"], row["y"]) for row in lab.rows()] == [
        ("left", "120.0", "50.0"),
        ("right", "40.0", "51.0"),
    ]


@pytest.mark.parametrize(("name", "message"), [("x_norm", "shares of the frame"), ("x (%)", "in percent")])
def test_mapping_a_column_does_not_make_pixels_of_it(lab, folder, name, message):
    (folder / "gt.csv").write_text(f"file,{name},v\na.png,0.44,0.46")
    assert message in lab.add(folder, *mapped(f"{name}=x", "v=y"), status=1)


def test_rows_find_their_images_by_number_or_by_subject(lab):
    files = {f"{subject}/frames/{number:03}-eye.png": 90 for subject in ("p1", "p2") for number in (0, 12)}
    lines = {"p1/ellipses.txt": "12 | 70 55 14 9 0.5", "p2/ellipses.txt": "0 | 80 55 14 9 0.5"}
    parts = (f"column {number}={part}" for number, part in enumerate(["image", "x", "y", "rx", "ry", "radians"], 1))
    for dataset, options in {"mapped": mapped(*parts), "recognised": []}.items():
        lab.add(label_files.folder(lab, "numbered", files | lines), *options, dataset=dataset)
        assert label_files.placed(lab, "image x angle", dataset=dataset) == [
            ("p1/frames/012-eye.png", 70, 28.6),
            ("p2/frames/000-eye.png", 80, 28.6),
        ]
    lab.add(label_files.folder(lab, "ids", {"img_00.png": 90, "img_07.png": 90, "gt.csv": "id,x,y\n7,70,55"}))
    assert label_files.placed(lab, "image x") == [("img_07.png", 70)]
    files = {"p1/a.png": 90, "p2/a.png": 90, "gt.csv": "subject,file,x,y\np2,a.png,70,55"}
    lab.add(label_files.folder(lab, "named", files), dataset="named")
    assert label_files.placed(lab, "image x", dataset="named") == [("p2/a.png", 70)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("out.csv", "file,pupil_x,pupil_y,confidence\na.png,70,55,0.8"),
        ("out.csv", "image,x,y,likelihood\na.png,70,55,0.8"),
        ("out.csv", "file,xmin,ymin,xmax,ymax,score\na.png,56,41,84,69,0.4"),
        ("out.csv", "file,center_x,center_y,confidence\na.png,70,55,-1"),
        ("predictions.csv", "image,x,y\na.png,70,55"),
    ],
)
def test_a_trackers_output_makes_proposals(lab, folder, name, text):
    (folder / name).write_text(text)
    assert "and 0 labels to a new dataset of kind eye. Predictions, kept as proposals: 1" in lab.add(folder)


@pytest.mark.parametrize(
    ("name", "text", "entries"),
    [
        ("eye1.txt", "40.00 30.00\r\nnan nan\r\n48.50 30.00\r\n\r\n", []),
        ("eye1.txt", "Eye 1, left\n\n40,00 30,00\n0 0\n48,50 30,00", []),
        ("eye1.csv", "40,30\n-1,-1\n48.5,30", []),
        ("eye1_pupil.csv", "y,x\n30,40\nNaN,NaN\n30,48.5", []),
        ("centres.csv", "frame_no,x,y\n2,48.5,30\n0,40,30", []),
        ("eye1.csv", "n,x,y\n1,40,30\n3,48.5,30", ["n=frame_from_1"]),
    ],
)
def test_centres_find_the_frames_of_their_video(lab, recording, name, text, entries):
    (recording / name).write_text(text)
    lab.add(recording, *mapped(*entries))
    lab.add(recording / name, *mapped(*entries), dataset="set")
    assert [(row["frame"], row.get("x")) for row in lab.rows()] == [("0", "40.0"), ("1", None), ("2", "48.5")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("eye1.txt", "40 30\n\n48 30", "row 3: a line above it is empty"),
        ("eye1.txt", "40 30\n44 30 1\n48 30", "row 2: it has 3 values"),
        ("eye1.txt", "40 30\n" * 4, "lacks that frame"),
        ("eye1.txt", "0.4 0.3\n", "shares of the frame"),
        ("eye2.txt", "40 30\n", "eye2.mp4: the video is missing"),
        ("eye1.csv", "frame,x,y\n1,40,30\n2,44,30\n3,48,30", "--map 'frame=frame_from_1'"),
        ("eye1.csv", "timestamp,x,y\n0.5,40,30", "no column names the image or the frame"),
    ],
)
def test_lines_that_may_belong_to_other_frames_are_refused(lab, recording, name, text, message):
    (recording / name).write_text(text)
    assert message in lab.add(recording, status=1)


@pytest.mark.parametrize(
    ("name", "text"),
    [("eye1.txt", "0 10.03\n1 10.07\n2 10.1"), ("eye1_gaze.txt", "40 30"), ("gaze.csv", "frame,x,y\n0,40,30")],
)
def test_a_videos_times_and_gaze_are_no_centres(lab, recording, name, text):
    (recording / name).write_text(text)
    output = lab.add(recording, "--kind=eye")
    assert "Added 3 frames and 0 labels" in output
    assert name in output.partition("Not imported")[2]
