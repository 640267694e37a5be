# Kept up to date by `annotator import`.
datasets: ["demo"]
