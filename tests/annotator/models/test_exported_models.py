"""`predict --model FOLDER`."""

import shutil

from tests.lab import read_rows


def test_an_exported_folder_predicts_as_its_dataset_does_and_a_bad_one_is_named(lab, few):
    lab.add(few)
    lab.run("export-model", "model", "--dataset", "set")
    lab.run("predict", few, "--output", "by-dataset.csv", "--dataset", "set")
    lab.run("predict", few, "--output", "by-folder.csv", "--model", "model")
    assert read_rows(lab.root / "by-folder.csv") == read_rows(lab.root / "by-dataset.csv")

    def refusal(*options):
        return lab.run("predict", few, "--output", "refused.csv", "--model", *options, status=1)

    assert "There is no model folder" in refusal("models/gone")
    assert "is not an exported model" in refusal(few)
    assert "is of kind eye, but one of kind face" in refusal("model", "--kind", "face")
    for file in (lab.root / "model/model.json", lab.root / "model/habit.json", *lab.root.glob("model/*.onnx")):
        copy = shutil.copytree(lab.root / "model", lab.scratch / f"cut-{file.name}")
        (copy / file.name).write_bytes(file.read_bytes()[:20])
        assert f"The model in {copy} is damaged" in refusal(copy)
    swapped = shutil.copytree(lab.root / "model", lab.scratch / "swapped")
    shutil.copyfile(swapped / "locator.onnx", swapped / "outliner.onnx")
    assert f"The model in {swapped} is damaged" in refusal(swapped)
    assert not (lab.root / "refused.csv").exists()
