import numpy as np
import pytest
from scipy.io import savemat
from sklearn.utils.estimator_checks import check_estimator

from benchmarks import hopkins
from benchmarks.motion_baselines import dense_rssc
from benchmarks.motion_data import misassigned, sequences
from napari_meanshift import RSSC, InputError
from napari_meanshift.motion.rssc_solver import represent
from napari_meanshift.motion.spectral import affinity_of


def subspaces(seed=0, size=35, n_features=30):
    rng = np.random.default_rng(seed)
    parts = [rng.normal(size=(size, 3)) @ rng.normal(size=(3, n_features)) for _ in range(3)]
    return np.vstack(parts), np.repeat(range(3), size)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_is_a_scikit_learn_clusterer():
    check_estimator(RSSC(max_iter=40))


@pytest.mark.parametrize("reweight", [True, False])
@pytest.mark.parametrize("affine", [True, False])
@pytest.mark.parametrize("outlier_alpha", [None, 20])
@pytest.mark.parametrize("n_features", [12, 90])
def test_equals_the_dense_iteration(reweight, affine, outlier_alpha, n_features):
    samples = np.random.default_rng(1).normal(size=(70, n_features))
    options = {"reweight": reweight, "affine": affine, "outlier_alpha": outlier_alpha}
    expected, _ = dense_rssc(samples, max_iter=25, **options)
    found = represent(samples, max_iter=25, **options)
    np.testing.assert_allclose(found.coefficients, expected[:, :70], atol=1e-8)


def test_stops_when_the_dense_iteration_does():
    samples = np.random.default_rng(2).normal(size=(12, 30))
    n_iter = represent(samples, reweight=False).n_iter
    assert n_iter == dense_rssc(samples, reweight=False)[1] < 199


@pytest.mark.parametrize(
    "options", [{}, {"reweight": False}, {"affine": False}, {"n_components": 9}]
)
def test_separates_subspaces(options):
    samples, labels = subspaces()
    model = RSSC(3, random_state=0, **options).fit(samples)
    assert misassigned(model.labels_, labels) < 2
    assert not model.coefficients_.diagonal().any()
    np.testing.assert_array_equal(model.affinity_matrix_, model.affinity_matrix_.T)


def test_the_outlier_term_finds_gross_errors():
    samples, labels = subspaces(n_features=60)
    rng = np.random.default_rng(3)
    errors = (rng.random(samples.shape) < 0.05) * rng.choice([-12, 12], samples.shape)
    plain, robust = (
        RSSC(3, outlier_alpha=alpha, random_state=0).fit(samples + errors) for alpha in (None, 5)
    )
    assert misassigned(robust.labels_, labels) < misassigned(plain.labels_, labels) - 5
    assert np.corrcoef(robust.outliers_.ravel(), errors.ravel())[0, 1] > 0.7


def test_affinity_keeps_the_largest_coefficients():
    coefficients = np.zeros((4, 4))
    coefficients[0] = 0, 0.2, -0.5, 0.3
    np.testing.assert_allclose(affinity_of(coefficients)[0], [0, 0, 1, 0.6])


def test_refuses_impossible_sizes():
    with pytest.raises(InputError, match="4 clusters of 3 samples"):
        RSSC(4).fit(np.eye(3))
    with pytest.raises(InputError, match="at most 10,000"):
        RSSC().fit(np.zeros((10_001, 2)))


@pytest.mark.parametrize("name", RSSC().get_params())
@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "1", (0, 1), np.ones(3)])
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(InputError, match=f"^{name} must be"):
        RSSC(**{name: value}).fit(np.eye(3))


def test_parameters_may_lie_on_their_limits():
    RSSC(np.int32(1), keep=1, tol=0, max_iter=1, random_state=2**32 - 1).fit(np.eye(3))


@pytest.mark.parametrize("method", hopkins.METHODS)
def test_benchmark_methods_on_a_truth_folder(tmp_path, method):
    samples, labels = subspaces()
    points = np.concatenate([samples.reshape(105, 15, 2), np.ones((105, 15, 1))], axis=2)
    points = points.transpose(2, 0, 1)
    (tmp_path / "toy").mkdir()
    savemat(
        tmp_path / "toy/toy_truth.mat", {"x": points, "y": 9 * points, "s": labels[:, None] + 1}
    )
    (sequence,) = sequences(tmp_path)
    np.testing.assert_array_equal(sequence.published, samples)
    assert hopkins.error(method, "4n", sequence) < 2
