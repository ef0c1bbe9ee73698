"""The same model in Bambi, with the same priors."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_ordinal.compute.blocks import fingerprint
from bayes_ordinal.errors import InputError
from bayes_ordinal.inference.pymc.builder import distribution, ordered_prior
from bayes_ordinal.inference.pymc.stick_breaking import induced_dirichlet_prior
from bayes_ordinal.interop.to_bambi_terms import Translation, translate
from bayes_ordinal.model.layout import pairs
from bayes_ordinal.model.priors.scaling import Block, sd_block
from bayes_ordinal.model.spec import Spec


def import_bambi() -> Any:
    try:
        import bambi
    except ImportError as error:
        raise ImportError(
            'This needs Bambi, which is an extra. Install it with: pip install "bambi>=0.21", '
            'or from the project\'s folder: pip install ".[bambi]"'
        ) from error
    return bambi


class _OrderedAbout(pm.distributions.transforms.Ordered):
    """Measures thresholds from their prior's centre, so that a predictor far from 0 does not slow the sampler."""

    def forward(self, value: Any, size: Any, df: Any, location: Any, *rest: Any) -> Any:
        return super().forward(value - location)

    def backward(self, value: Any, size: Any, df: Any, location: Any, *rest: Any) -> Any:
        return super().backward(value) + location


def _block(spec: Spec, name: str) -> Block:
    return next(block for block in spec.scaling.blocks if block.name == name)


def _standard_beta(spec: Spec, levels: tuple[int, ...] = ()) -> Any:
    """The standardised coefficients of the model being built, declared by whichever term first needs them."""
    model, block = pm.modelcontext(None), _block(spec, "standard_beta")
    if block.name not in model.named_vars:
        family, arguments = distribution(*block[1:])
        family(block.name, **arguments, shape=(*levels, len(block.scale)))
    return model[block.name]


def _thresholds(spec: Spec, name: str, dims: str) -> Any:
    scaling, block = spec.scaling, _block(spec, "centred_thresholds")
    centre = block.location + (0 if scaling.origin is None else scaling.origin[0])
    if len(scaling.shift):
        centre = centre + (_standard_beta(spec) * scaling.shift).sum()
    if scaling.concentration.min() < 1:
        return pm.Deterministic(name, induced_dirichlet_prior(spec) + centre - block.location, dims=dims)
    return ordered_prior(block._replace(name=name, location=centre), dims=dims, default_transform=_OrderedAbout())


def _coefficients(spec: Spec, basis: np.ndarray, name: str, dims: Any = None) -> Any:
    """`basis` has a row for each of a term's columns. A multinomial model's last dimension is the outcome's level."""
    model = pm.modelcontext(None)
    shape = [len(model.coords[dimension]) for dimension in dims or ()]
    levels = tuple(shape[-1:]) if dims and dims[-1] != f"{name}_dim" else ()
    return pm.Deterministic(name, pt.reshape(basis @ _standard_beta(spec, levels).T, shape), dims=dims)


def term_columns(model: Any, translation: Translation) -> dict[str, list[int]]:
    """By Bambi's name of a term, the places of its columns in our design."""

    def keys(matrix: np.ndarray) -> list[bytes]:
        # In single precision, as a product's last digit depends on the order of its factors.
        columns = matrix.reshape(len(matrix), -1).T.astype(np.float32).astype(float)
        return [fingerprint([column]).tobytes() for column in columns]

    places = {key: place for place, key in enumerate(keys(translation.fixed))}
    terms = model.parameters[model.family.likelihood.parent].common_terms
    return {name: [places[key] for key in keys(term.data)] for name, term in terms.items()}


def with_our_priors(spec: Spec, translation: Translation, unit: float, **options: Any) -> Any:
    """A Bambi model of any family whose coefficients and group sds have the Spec's priors, times `unit`."""
    bambi, scaling = import_bambi(), spec.scaling
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The intercept is omitted in ordinal families")
        model = bambi.Model(translation.formula, translation.frame, **options)
    basis = np.empty((len(scaling.shift),) * 2)
    basis[~spec.encoder.is_nominal] = scaling.basis
    if scaling.nominal is not None:
        basis[spec.encoder.is_nominal] = scaling.nominal.common
    priors = {
        name: bambi.Prior("as in bayes_ordinal", dist=partial(_coefficients, spec, unit * basis[places]))
        for name, places in term_columns(model, translation).items()
    }
    for name, (grouping, effect) in translation.bars.items():
        block, per_unit = _block(spec, sd_block(grouping, effect)), scaling.spreads[grouping].basis[effect, effect]
        family, arguments = distribution(block.family, block.df[0], 0, unit * per_unit * block.scale[0])
        priors[name] = bambi.Prior("Normal", mu=0, sigma=bambi.Prior(family.__name__, **arguments))
    model.set_priors(priors)
    return model


def bambi_model(spec: Spec) -> Any:
    bambi = import_bambi()
    lacking = {
        "correlated group effects. Write || for independent ones": any(map(pairs, spec.groupings)),
        "per-cut effects. Leave nominal= out": spec.design.nominal is not None,
        "scale effects. Leave scale= out": spec.design.scale is not None,
        "threshold structures. Leave thresholds= out": spec.scaling.structure is not None,
        f"{spec.link.name} link. {spec.link.instead_in_bambi}": spec.link.instead_in_bambi is not None,
    }
    for feature, needed in lacking.items():
        if needed:
            raise InputError(f"Bambi has no {feature}, or use model.to_pymc().")
    priors = {"threshold": bambi.Prior("as in bayes_ordinal", dist=partial(_thresholds, spec))}
    return with_our_priors(spec, translate(spec), 1.0, family=spec.family.name, link=spec.link.name, priors=priors)
