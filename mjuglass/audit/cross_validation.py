"""Two-fold cross-validation, so that training masks can be checked by a run that never saw them."""

from collections import Counter

from mjuglass.core import InvalidInputError, WorkspacePaths
from mjuglass.dataset import WITHHELD, UsableFrames
from mjuglass.runs import FOLD_RECIPE_SUFFIX
from mjuglass.training import Recipe, RunFactory, prepare_splits

_FOLD_COUNT = 2


def train_folds(paths: WorkspacePaths, recipe: Recipe) -> None:
    """Train `lite` once per fold. Folds consist of whole groups of the training split.

    Raises:
        InvalidInputError: If the training split is a single group.
    """
    snapshot = prepare_splits(paths).snapshot
    group_sizes = Counter(record.group for record in UsableFrames(snapshot, "train").records)
    groups = [group for group, _ in group_sizes.most_common()]
    if len(groups) < _FOLD_COUNT:
        raise InvalidInputError(
            "its training frames are one sequence, which cannot be divided into folds.",
            snapshot.path,
        )
    model = "lite" if any(record.has_depth for record in snapshot.records) else "lite-rgb"
    for fold in range(_FOLD_COUNT):
        held_out_groups = set(groups[fold::_FOLD_COUNT])
        splits = {
            record.id: WITHHELD
            for record in snapshot.records
            if record.split == "train" and record.group in held_out_groups
        }
        fold_recipe = recipe._replace(name=f"{recipe.name}{FOLD_RECIPE_SUFFIX}{fold + 1}")
        RunFactory(paths.runs, snapshot.replace_splits(splits), fold_recipe).produce_runs(
            [model], [0]
        )
