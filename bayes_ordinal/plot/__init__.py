"""Pictures of results. Each function returns a Matplotlib figure, which a notebook shows and `savefig` writes.

>>> figure = bo.plot.latent(bo.plot.Scenario([-1, 1], effect=0.8), target="conditional")
>>> len(figure.axes)
2
"""

from .arms import probabilities as probabilities
from .arms import stacked as stacked
from .chains import traces as traces
from .cut_effects import per_cut as per_cut
from .forest import forest as forest
from .individuals import normality as normality
from .individuals import trajectories as trajectories
from .latent_scale import latent as latent
from .odds import attenuation as attenuation
from .patients import curves as curves
from .planning import power as power
from .planning import ranks as ranks
from .quantile_residuals import residuals as residuals
from .scenario import Scenario as Scenario
from .shares import observed as observed
from .shares import predictive as predictive
from .with_arviz import reliability as reliability
