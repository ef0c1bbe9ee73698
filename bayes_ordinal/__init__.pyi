from . import datasets as datasets
from .errors import FitWarning as FitWarning
from .errors import InputError as InputError
from .files.tables.read import read_table as read_table
from .files.tables.reshape import to_long as to_long

__version__: str
