"""To and from hmmlearn's categorical, Gaussian and Poisson HMMs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from usermodel.errors import NetworkError, UserModelError, listing
from usermodel.extras import need
from usermodel.interop.losses import refuse_losses
from usermodel.interop.slices import at_slice
from usermodel.model.network import Network

if TYPE_CHECKING:
    from hmmlearn.hmm import CategoricalHMM, GaussianHMM, PoissonHMM


def to_hmmlearn(
    network: Network, *, drop: Iterable[str] | None = None
) -> CategoricalHMM | GaussianHMM | PoissonHMM:
    """Convert a network to an HMM of hmmlearn. It needs the extra `hmmlearn`.

    Parameters
    ----------
    network
        A network with one lasting variable, whose children are one discrete cue, or Gaussian ones,
        or Poisson ones.
    drop
        The keys, such as "half_life", and the leaves to convert without. Anything else that would
        be lost is refused.

    Returns
    -------
    CategoricalHMM | GaussianHMM | PoissonHMM
        The HMM, in log mode. Its features are the cues in order, and its symbols are the positions
        of states.

    Raises
    ------
    UserModelError
        If the network has another shape, or would lose something not named in `drop`.

    Examples
    --------
    >>> from usermodel.interop import to_hmmlearn
    >>> mood = {"role": "affect", "states": 2, "table": [0.5, 0.5], "lasts": "user", "keep": 0.9}
    >>> sign = {"role": "cue", "states": 2, "parents": ["mood"], "table": [[1, 0], [0.2, 0.8]]}
    >>> network = um.Network.from_dict({"variables": {"mood": mood, "sign": sign}})
    >>> to_hmmlearn(network).predict([[1], [1]]).tolist()
    [1, 1]
    """
    network = refuse_losses(network, "hmmlearn", drop, ["discrete", "gaussian", "poisson"])
    state, *cues = sorted(network.variables.values(), key=lambda variable: not variable.lasting)
    alone = state.lasting and not state.parents and state.remembers == (state.name,)
    odd = [] if alone else [state.name]
    odd += [cue.name for cue in cues if cue.lasting or cue.parents != (state.name,)]
    if odd:
        raise UserModelError(
            f"hmmlearn holds one chain with its cues, which {listing(odd)} do not fit."
        )
    kinds, hmm = {cue.kind for cue in cues}, need("hmmlearn.hmm", "hmmlearn")
    if len(kinds) != 1 or (kinds == {"discrete"} and len(cues) > 1):
        raise UserModelError(
            "hmmlearn holds one discrete cue, or Gaussian ones, or Poisson ones, and not "
            f"{listing(cue.name for cue in cues) or 'none'}. Name the others in `drop`."
        )
    options = {"implementation": "log", "init_params": ""}
    tables = np.array([cue.table for cue in cues])
    if kinds == {"discrete"}:
        model = hmm.CategoricalHMM(state.size, n_features=cues[0].size, **options)
        model.emissionprob_ = tables[0]
    elif kinds == {"gaussian"}:
        model = hmm.GaussianHMM(state.size, "diag", **options)
        model.n_features = len(cues)
        model.means_, model.covars_ = tables[..., 0].T, tables[..., 1].T ** 2
    else:
        model = hmm.PoissonHMM(state.size, **options)
        model.n_features, model.lambdas_ = len(cues), tables[..., 0].T
    model.startprob_, model.transmat_ = np.array(state.table), at_slice(network, state, 1).table
    return model


def from_hmmlearn(
    model: CategoricalHMM | GaussianHMM | PoissonHMM,
    state: str = "state",
    cues: Sequence[str] | None = None,
) -> Network:
    """Convert an HMM of hmmlearn to a network.

    Parameters
    ----------
    model
        A fitted `CategoricalHMM`, `GaussianHMM` or `PoissonHMM`.
    state
        The name of the hidden variable.
    cues
        The names of the features: by default "symbol", or "x0", "x1" and so on.

    Returns
    -------
    Network
        A network in which the state lasts for a user.

    Raises
    ------
    NetworkError
        If the model is of another kind, is not fitted, or has covariances between features.
    UserModelError
        If the names are not all different, or not one for each feature.

    Examples
    --------
    >>> from hmmlearn.hmm import CategoricalHMM
    >>> from usermodel.interop import from_hmmlearn
    >>> model = CategoricalHMM(2, random_state=0).fit([[0], [0], [1], [1]] * 5)
    >>> list(from_hmmlearn(model, "mood", ["sign"]).variables)
    ['mood', 'sign']
    """
    hmm = need("hmmlearn.hmm", "hmmlearn")
    if not isinstance(model, hmm.CategoricalHMM | hmm.GaussianHMM | hmm.PoissonHMM) or not hasattr(
        model, "transmat_"
    ):
        raise NetworkError(
            "only a fitted CategoricalHMM, GaussianHMM or PoissonHMM converts, "
            f"not this {type(model).__name__}."
        )
    leaves: list[dict[str, Any]]
    if isinstance(model, hmm.CategoricalHMM):
        leaves = [
            {"states": np.shape(model.emissionprob_)[1], "table": np.array(model.emissionprob_)}
        ]
    elif isinstance(model, hmm.PoissonHMM):
        leaves = [
            {"kind": "poisson", "table": rates[:, None]} for rates in np.transpose(model.lambdas_)
        ]
    else:
        model.n_features = np.shape(model.means_)[1]  # which hmmlearn sets only once it sees data
        repeats = len(model.covars_) // model.n_components  # above 1 for spherical ones
        covariances = model.covars_[::repeats]
        variances = np.einsum("sii->si", covariances)
        if np.count_nonzero(covariances) > np.count_nonzero(variances):
            raise NetworkError(
                "a network cannot hold covariances between cues. Use covariance_type diag."
            )
        leaves = [
            {"kind": "gaussian", "table": each}
            for each in np.stack([np.transpose(model.means_), variances.T**0.5], -1)
        ]
    usual = ["symbol"] if "states" in leaves[0] else [f"x{number}" for number in range(len(leaves))]
    if len({state, *(cues or usual)}) != len(leaves) + 1:
        raise UserModelError(f"Give {len(leaves)} different names for the cues.")
    chain = {"role": "context", "states": model.n_components, "lasts": "user", "previous": [state]}
    chain |= {"table": np.array(model.startprob_), "transition": np.array(model.transmat_)}
    named = {
        name: {"role": "cue", "parents": [state]} | leaf
        for name, leaf in zip(cues or usual, leaves, strict=True)
    }
    return Network.from_dict({"name": "hmm", "variables": {state: chain} | named})
