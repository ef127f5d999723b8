def save_holes_model(directory):
    """Save the model that predicts glass where depth is invalid. It needs torch."""
    from mjuglass.models import Architecture, SavedModel, create, save_model

    save_model(directory, SavedModel("holes", Architecture(), create("holes")))
    return directory


def save_untrained_model(directory, name):
    """Save a small network with random weights. It needs torch."""
    from mjuglass.models import SavedModel, create, save_model
    from mjuglass.training import load_recipe

    config = load_recipe("smoke").resolve_config(name)
    save_model(directory, SavedModel(name, config, create(name, False, config)))
    return directory
