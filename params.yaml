models: [fast]  # any of fast, deeppupil, resdensedilate, deeppupil-paper and resdensedilate-paper
only: []  # the datasets to train on; with none named, all

folds:
  count: 5
  by: subject  # or random, which flatters a model and serves only to compare with papers

train:
  steps: 1500  # per fold, at most: a small dataset takes fewer, and deeppupil-paper its 15 epochs
  seed: 0
