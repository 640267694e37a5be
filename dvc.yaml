# snapshot -> folds -> train -> evaluate, for every dataset of the workspace and every model of params.yaml.
vars:
  - datasets.yaml

stages:
  snapshot:
    foreach: ${datasets}
    do:
      cmd: annotator stage snapshot ${item}
      # DVC cannot see into the database. Unchanged data gives the same bytes, and the later stages are skipped.
      always_changed: true
      outs:
        - snapshots/${item}:
            persist: true

  folds:
    foreach: ${datasets}
    do:
      cmd: annotator stage folds ${item}
      deps:
        - snapshots/${item}
      params:
        - folds
      outs:
        - results/${item}/folds.json

  train:
    matrix:
      dataset: ${datasets}
      model: ${models}
    cmd: annotator stage train ${item.dataset} ${item.model}
    deps:
      - snapshots/${item.dataset}
      - results/${item.dataset}/folds.json
    params:
      - train
    outs:
      - results/${item.dataset}/${item.model}/weights

  evaluate:
    matrix:
      dataset: ${datasets}
      model: ${models}
    cmd: annotator stage evaluate ${item.dataset} ${item.model}
    deps:
      - snapshots/${item.dataset}
      - results/${item.dataset}/folds.json
      - results/${item.dataset}/${item.model}/weights
    outs:
      - results/${item.dataset}/${item.model}/predictions.csv
    metrics:
      - results/${item.dataset}/${item.model}/metrics.json:
          cache: false
