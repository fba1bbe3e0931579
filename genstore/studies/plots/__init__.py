"""Figures in one style, sized for a paper.

Every plot function makes a figure one journal column wide, or draws into the axes given as `ax`.
`layout` provides those axes and fits the text around them, `charts` draws bars and lines, `labels`
turns keys into words, `names` has the proper names of presets and variants, and `style` has the
colours, the text and the file formats.
"""
