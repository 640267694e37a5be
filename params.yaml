models: [fast]  # any of fast, deeppupil, resdensedilate, deeppupil-paper and resdensedilate-paper

folds:
  count: 5

train:
  steps: 1500  # per fold, at most: a small dataset takes fewer, and deeppupil-paper its 15 epochs
  seed: 0
