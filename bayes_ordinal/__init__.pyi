from . import datasets as datasets
from .errors import FitWarning as FitWarning
from .errors import InputError as InputError

__version__: str
