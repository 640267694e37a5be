"""ResDenseDilateNet: a mask of the visible pupil, taught its centre by the Contour Centering Loss.

Yang, Chen, Wu, Gou and Meng (2024), "An Irregular Pupil Localization Network Driven by ResNet Architecture".
"""
