"""DeepPupil Net: a heatmap of the pupil's centre.

Poulopoulos and Psarakis (2022), "DeepPupil Net: Deep Residual Network for Precise Pupil Center Localization".
"""
