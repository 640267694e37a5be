"""ResDenseDilateNet: a mask of the visible pupil, whose centre is trained by the Contour Centering Loss.

Yang, Chen, Wu, Gou and Meng (2024), "An Irregular Pupil Localization Network Driven by ResNet Architecture".
"""
