"""Telling what changed between contexts, and adapting any classifier with a few labels."""

from usermodel.transfer.adapter import Adapter
from usermodel.transfer.adaptive_svm import AdaptiveSVC, AggregateSVC, CrossDomainSVC, EnsembleSVC
from usermodel.transfer.advice import METHODS, advise
from usermodel.transfer.concepts import ConceptRelations
from usermodel.transfer.measures import (
    importance_weighted_risk,
    importance_weights,
    in_domain_ratio,
    transfer_gain,
    transfer_ratio,
)
from usermodel.transfer.retraining import (
    CascadedTraining,
    ContextFeature,
    ErrorWeighting,
    ImportanceWeighting,
    ModelPerCueSet,
    TunedModel,
)
from usermodel.transfer.selecting import (
    DynamicSelection,
    SampleSelecting,
    Specialists,
    StackedEnsemble,
)
from usermodel.transfer.shift import diagnose_shift
from usermodel.transfer.template_svm import DeformableSVC, ProjectiveSVC
from usermodel.transfer.tuning import EvolvedParameters, GradientSteps
from usermodel.transfer.weighing import BoostedPool, DiversityEnsemble, WeightedEnsemble

__all__ = [
    "METHODS",
    "Adapter",
    "AdaptiveSVC",
    "AggregateSVC",
    "BoostedPool",
    "CascadedTraining",
    "ConceptRelations",
    "ContextFeature",
    "CrossDomainSVC",
    "DeformableSVC",
    "DiversityEnsemble",
    "DynamicSelection",
    "EnsembleSVC",
    "ErrorWeighting",
    "EvolvedParameters",
    "GradientSteps",
    "ImportanceWeighting",
    "ModelPerCueSet",
    "ProjectiveSVC",
    "SampleSelecting",
    "Specialists",
    "StackedEnsemble",
    "TunedModel",
    "WeightedEnsemble",
    "advise",
    "diagnose_shift",
    "importance_weighted_risk",
    "importance_weights",
    "in_domain_ratio",
    "transfer_gain",
    "transfer_ratio",
]
