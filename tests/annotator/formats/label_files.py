"""Small folders of images and label files."""

from PIL import Image

from tests.videos import counting, write_video

WIDTH, HEIGHT = 160, 120


def folder(lab, name, files):
    """Write these files. A number stands for a video of as many frames, or an image of that grey."""
    for path, content in files.items():
        (file := lab.scratch / name / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        elif file.suffix == ".mp4":
            write_video(file, counting(content, HEIGHT, WIDTH))
        else:
            Image.new("L", (WIDTH, HEIGHT), content).save(file)
    return lab.scratch / name


def placed(lab, columns="x y rx", *options, dataset="set"):
    """Return these cells of each row that has a centre, with numbers to one decimal."""

    def value(cell):
        try:
            return round(float(cell), 1)
        except (TypeError, ValueError):
            return cell

    rows = lab.rows(dataset, "--no-images", *options)
    return [tuple(value(row.get(name)) for name in columns.split()) for row in rows if "x" in row]
