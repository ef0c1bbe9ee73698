"""Pictures of results. Each function returns a Matplotlib figure, which a notebook shows and `savefig` writes.

>>> figure = bo.plot.latent([-1, 1], eta={"control": 0, "treated": 0.8})
>>> len(figure.axes)
2
"""
