import pytest

from reid_sdk import ReidError
from training.engine.checkpoint import Checkpoint
from training.engine.recipe import RECIPES, Recipe, load_recipe

PAPERS = ("qaconv-gs", "adaptive-margin", "mcrn")


def test_every_bundled_recipe_loads_and_survives_a_checkpoint():
    names = {path.stem for path in RECIPES.glob("*.toml")}
    assert names >= {"default", *PAPERS, *(f"{name}-small" for name in PAPERS)}
    for recipe in map(load_recipe, names):
        assert Recipe.model_validate(recipe.model_dump(mode="json")) == recipe


def test_the_bundled_weights_fit_their_recipe():
    assert Checkpoint.load("default").recipe.network == load_recipe("deepen").network


def test_overrides_take_toml_values_and_bare_words():
    changes = ["method.fixed=[0.1, 0.5]", "method.feed=pairs", 'network={kind="stripes"}']
    recipe = load_recipe("adaptive-margin", changes)
    assert (recipe.method.fixed, recipe.method.feed) == ((0.1, 0.5), "pairs")
    assert recipe.network == load_recipe("default").network


def test_a_runs_own_recipe_is_read_back(tmp_path):
    path, recipe = tmp_path / "recipe.json", load_recipe("mcrn-small", ["seed=3"])
    path.write_text(recipe.model_dump_json(), encoding="utf-8")
    assert load_recipe(str(path)) == recipe
    for text in ("{", "[]"):
        path.write_text(text, encoding="utf-8")
        with pytest.raises(ReidError, match=r"recipe .*recipe\.json: "):
            load_recipe(str(path))


def test_the_cpu_recipe_is_the_papers_at_half_size():
    halved = [
        "network.height=192",
        "network.width=64",
        "augmentation.pad=5",
        "augmentation.square=50",
    ]
    assert load_recipe("qaconv-gs-cpu", ["optimiser.frozen=[]"]) == load_recipe("qaconv-gs", halved)


def test_a_file_as_notepad_saves_it(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text((RECIPES / "mcrn.toml").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_recipe(str(path)) == load_recipe("mcrn")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("mcrm", "epochs=1", "no recipe 'mcrm'.*mcrn-small"),
        ("default", "optimiser.rat=1", r"optimiser\.rat: Extra inputs"),
        ("qaconv-gs", "sampler=pk", r"Did you mean method\.sampler\?"),
        ("default", "rate=0.1", r"Did you mean optimiser\.rate\?"),
        ("default", "epochs", "expected KEY=VALUE"),
        ("default", "optimiser.rate=nan", "finite"),
        ("default", "network.height=100", "height must divide by 64"),
        ("default", "method.kind=tripplet", "'triplet'"),
        ("default", 'network={kind="qaconv"}', "only the triplet method trains a matcher"),
        ("qaconv-gs", "network.stripes=5", "24 rows"),
        ("qaconv-gs", "weights.market=2", "only the classifier method"),
        ("adaptive-margin", "start=imagenet", "no ImageNet weights"),
        ("mcrn", "method.centroids=3", "multiple of centroids"),
        ("mcrn", 'network={kind="qaconv",matcher=false}', "frozen_statistics=false"),
    ],
)
def test_a_mistake_is_named(name, change, message):
    with pytest.raises(ReidError, match=message):
        load_recipe(name, [change])


def test_qaconv_has_no_unnormalised_embedding():
    changes = ['network={kind="qaconv",matcher=false}', "method.unit_length=false"]
    with pytest.raises(ReidError, match=r"set method\.unit_length=true"):
        load_recipe("adaptive-margin", changes)
