from . import datasets as datasets
from . import plot as plot
from .checks.cross_validation import compare as compare
from .checks.cross_validation import loo as loo
from .engines.gee import gee as gee
from .engines.wald import wald as wald
from .errors import FitWarning as FitWarning
from .errors import InputError as InputError
from .model import Model as Model
from .results.delta import wald_table as wald_table
from .results.fit import Fit as Fit
from .results.gee_fit import GeeFit as GeeFit
from .results.likelihood_ratio import likelihood_ratio as likelihood_ratio
from .results.wald_fit import WaldFit as WaldFit
from .simulation.dropout import Dropout as Dropout
from .simulation.simulate import simulate as simulate
from .spec.priors import Prior as Prior
from .files.saved import load as load
from .files.tables.read import read_table as read_table
from .files.tables.reshape import to_long as to_long

__version__: str
