"""The peer for faces, to be run in an environment with mediapipe==0.10.21: mediapipe_peer.py LABELS.csv OUT.csv"""

import csv
import sys
from pathlib import Path

import cv2
from mediapipe.python.solutions.face_mesh import FaceMesh

IRISES = {"right": 468, "left": 473}


def main() -> None:
    labels, mesh = Path(sys.argv[1]), FaceMesh(static_image_mode=True, refine_landmarks=True)
    with labels.open(newline="") as source, Path(sys.argv[2]).open("w", newline="") as target:
        table = csv.writer(target)
        table.writerow(["image", "eye", "x", "y"])
        for name in dict.fromkeys(row["image"] for row in csv.DictReader(source)):
            image = cv2.imread(str(labels.parent / name))
            assert image is not None
            for face in mesh.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).multi_face_landmarks or ():
                for eye, index in IRISES.items():
                    # As it gives them, from the pixel's corner, which is half a pixel in its favour on BioID.
                    point = face.landmark[index]
                    table.writerow([name, eye, point.x * image.shape[1], point.y * image.shape[0]])


if __name__ == "__main__":
    main()
