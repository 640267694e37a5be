from annotator.db.tables import Frame, Revision
from benchmarks.scale import multiply


def test_a_dataset_is_multiplied_with_its_labels(mixed):
    multiply(mixed.root, 3)
    assert (len(mixed.records(Frame)), len({each.frame_id for each in mixed.records(Revision)})) == (9, 6)
