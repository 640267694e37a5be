# snapshot -> folds -> train -> evaluate -> report, for every dataset of the workspace and every model of params.yaml.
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
        - snapshots/${item}.notes.json:
            persist: true

  folds:
    foreach: ${datasets}
    do:
      cmd: annotator stage folds ${item}
      deps:
        - snapshots/${item}
      params:
        - params.yaml:
      outs:
        - results/${item}/folds.json
        # Remembers each subject's fold from run to run.
        - results/${item}/dealt.json:
            persist: true

  # A model for each fold, and a final one on everything.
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
    plots:
      - results/${item.dataset}/${item.model}/errors.csv:
          x: error
          y: within
          x_label: Error (%)
          y_label: Within it (%)
      - results/${item.dataset}/${item.model}/states.csv:
          template: confusion
          x: predicted
          y: labelled

  report:
    foreach: ${datasets}
    do:
      cmd: annotator stage report ${item}
      deps:
        - snapshots/${item}
        - results/${item}
      outs:
        # It shows frames, so it goes to DVC. The app serves it while the next one is made.
        - results/${item}.html:
            persist: true
        - results/${item}.md:
            cache: false
        - results/${item}.json:
            cache: false
