models: [fast]

folds:
  count: 5

train:
  steps: 1500  # per fold, at most: a small dataset takes 200 steps and two more per label
  seed: 0
