from .pipeline import (
    RunFactory as RunFactory,
    prepare_splits as prepare_splits,
    train_model as train_model,
)
from .recipes import Recipe as Recipe, load_recipe as load_recipe
