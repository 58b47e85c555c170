"""scikit-learn estimators in model files."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import skops.io
from measure_studies import write_measure_study
from scipy.stats import loguniform
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC

import gazefold
from gazefold import InputError, SklearnMethod
from gazefold.methods.sklearn.serialization import deserialize_estimator, serialize_estimator
from gazefold.persistence.model_file import load_model, save_model


class CustomClassifier(LogisticRegression):
    pass


@pytest.fixture(scope="module")
def ridge_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("ridge")
    gazefold.train(write_measure_study(directory, "continuous"), Ridge(3), directory / "model")
    return directory / "model"


def save_with_state(source, target, arrays=(), values=()):
    model = load_model(source)
    state = gazefold.State(model.state.arrays | dict(arrays), model.state.values | dict(values))
    save_model(replace(model, state=state), target)
    return target


def test_saved_regressor_predicts_as_scikit_learn_does(ridge_model, tmp_path, command):
    new_path = write_measure_study(tmp_path / "new", "continuous", seed=1).with_name("measures.csv")
    training, new = (
        pl.read_csv(path)["signal", "noise"].to_numpy()
        for path in (ridge_model.with_name("measures.csv"), new_path)
    )
    severity = pl.read_csv(ridge_model.with_name("sheet.csv"))["severity"].to_numpy()
    expected = make_pipeline(StandardScaler(), Ridge(3)).fit(training, severity).predict(new)
    command("predict", ridge_model, new_path, "-o", tmp_path / "out")
    actual = pl.read_csv(tmp_path / "out" / "predictions.csv")
    assert actual["prediction"].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert set(actual["method"]) == {"Ridge"}


@pytest.mark.parametrize(
    ("target", "method"),
    [
        ("multiclass", make_pipeline(SelectKBest(k=1), LinearSVC())),
        ("binary", SklearnMethod(KNeighborsClassifier(), "auto: nearest", store_participants=True)),
    ],
)
def test_saved_classifier_validates_on_a_new_study(tmp_path, target, method):
    card = gazefold.train(write_measure_study(tmp_path / "first", target), method, tmp_path / "model")
    results = gazefold.predict(
        tmp_path / "model", write_measure_study(tmp_path / "new", target, 1), tmp_path / "out"
    )
    assert results.figures["methods"][card["method"]]["metrics"]["roc_auc"]["value"] > 0.85
    assert card.get("has_participant_data", False) == (target == "binary")


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(20, oob_score=True, random_state=0),
        HistGradientBoostingClassifier(max_iter=3),
        CalibratedClassifierCV(
            make_pipeline(SimpleImputer(), FunctionTransformer(np.tanh), LinearSVC()), cv=2
        ),
        RandomizedSearchCV(LogisticRegression(), {"C": loguniform(1, 2)}, n_iter=1, scoring=lambda *_: 0),
        PLSRegression(1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_restored_estimator_predicts_the_same_and_has_no_array_by_participant(estimator):
    x = np.random.default_rng(0).normal(size=(61, 3))
    content = serialize_estimator(estimator.fit(x, (x[:, 0] > 0).astype(int)))
    assert np.array_equal(deserialize_estimator(content).predict(x), estimator.predict(x))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")]
    assert arrays and all(61 not in array.shape for array in arrays)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (CustomClassifier(), "CustomClassifier"),
        (make_pipeline(FunctionTransformer(lambda x: x), Ridge()), "<lambda>"),
        (make_pipeline(FunctionTransformer(np.load), Ridge()), "numpy.load"),
        (SVC(), "SVC would copy the features"),
        (make_pipeline(KernelPCA(), Ridge()), "KernelPCA would copy"),
        (
            GridSearchCV(make_pipeline(Ridge()), {"ridge": [KNeighborsClassifier()]}),
            "KNeighborsClassifier would",
        ),
    ],
)
def test_unsafe_estimator_is_refused_before_data_are_read(tmp_path, estimator, message):
    study = write_measure_study(tmp_path, "binary")
    study.with_name("measures.csv").unlink()
    with pytest.raises(InputError, match=message):
        gazefold.train(study, estimator, tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("module", "name"), [("numpy", "save"), ("os", "mkdir"), ("sklearn.calibration", "check_array")]
)
def test_opening_a_model_calls_no_function_that_it_names(ridge_model, tmp_path, module, name):
    arguments = (str(tmp_path / "created.npy"), 0)
    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(arguments))) as archive:
        schema = json.loads(archive.read("schema.json"))
    call = {"__loader__": "ConstructorFromReduceNode", "__module__": module, "__class__": name, "__id__": 1}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("schema.json", json.dumps(schema | call | {"content": schema}))
    arrays = {"estimator": np.frombuffer(content.getvalue(), np.uint8)}
    with pytest.raises(InputError, match=f'contains "{module}.{name}"'):
        load_model(save_with_state(ridge_model, tmp_path / "model", arrays))
    assert not (tmp_path / "created.npy").exists()


def test_another_version_must_reproduce_the_saved_scores(ridge_model, tmp_path, caplog):
    version = {"scikit-learn": "1.0.2"}
    load_model(save_with_state(ridge_model, tmp_path / "same", values=version))
    assert "saved with scikit-learn 1.0.2" in caplog.text
    scores = {"probe_scores": load_model(ridge_model).state.arrays["probe_scores"] + 0.01}
    with pytest.raises(InputError, match=r"Install scikit-learn==1\.0\.2, or train"):
        load_model(save_with_state(ridge_model, tmp_path / "changed", scores, version))
