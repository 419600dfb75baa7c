import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_erosion, correlate1d
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from densemeans import InputError, KMeans, segment
from densemeans.estimators.methods import FUZZY
from densemeans.fuzzy import coupled
from densemeans.images import segmenting
from experiments.dlfcm import NOISES, brain_dice, disc
from tests.naive import fuzzy as naive

METHODS = ["kmeans", *FUZZY]


def naive_sigma(image, inside):
    residue = image
    for axis in range(inside.ndim):
        residue = correlate1d(residue, [1, -2, 1], axis)
    whole = binary_erosion(inside, np.ones((3,) * inside.ndim))
    return 1.4826 * np.linalg.norm(np.median(np.abs(residue[whole]), 0)) / 6 ** (inside.ndim / 2)


def naive_smoothing(image, inside):
    alternate, fine = (slice(None, None, 2),) * inside.ndim, naive_sigma(image, inside)
    sigma = np.clip(0.85 * naive_sigma(image[alternate], inside[alternate]), fine, 4 * fine)
    return 10 * (sigma / naive.spread(image[inside])) ** 3


@pytest.mark.parametrize("method", ["fcm", "weighted-fcm", "fcms", "flicm", "dlfcm"])
@pytest.mark.parametrize("shape", [(23, 19, 1), (14, 17, 3), (7, 8, 9, 1)])
def test_each_method_equals_its_formulas_inside_a_mask(method, shape):
    rng = np.random.default_rng(0)
    image = (rng.normal(0, 15, shape) + 60 * (np.indices(shape)[1] // 3 % 3)).round()
    inside = rng.random(shape[:-1]) > 0.03
    X, (near, a) = image[inside], naive.pixel_ties(inside)
    w, smoothing = naive.densities(X, near), naive_smoothing(image, inside)
    pieces = {
        "fcm": {},
        "weighted-fcm": {"w": w},
        "fcms": {"near": near, "alpha": 4},
        "flicm": {"a": a},
        "dlfcm": {"w": w, "own": w, "a": smoothing * a / a.sum(axis=1).max()},
    }
    centers, u, _ = naive.fit(X, KMeans(3).fit(X).cluster_centers_, 5, 1.7, **pieces[method])
    order = centers.sum(axis=1).argsort()
    found = segment(image, 3, method=method, mask=inside, channel_axis=-1, m=1.7, max_iter=5, tol=0)
    np.testing.assert_allclose(found.centers, centers[order], atol=1e-3)
    np.testing.assert_allclose(found.memberships[inside], u[:, order], atol=1e-4)


@pytest.mark.parametrize(
    ("noise", "least"), list(zip(NOISES, [0.98, 0.965, 0.97, 0.90], strict=True))
)
def test_the_default_sees_through_noise(noise, least):
    image, truth = disc(**NOISES[noise])
    assert (segment(image, 3).labels == truth).mean() >= least


@pytest.mark.parametrize("share", [0.01, 0.05])
def test_the_default_removes_most_of_a_few_specks(share):
    image, truth = disc(share=share)
    ours, plain = ((segment(image, 3, method=m).labels != truth).sum() for m in ("dlfcm", "fcm"))
    assert ours < plain / 2


def test_the_default_sees_through_noise_that_jpeg_has_smeared(tmp_path):
    image, truth = disc(sd=30)
    Image.fromarray(image.astype("u1")).save(tmp_path / "a.jpg", quality=25)
    assert (segment(tmp_path / "a.jpg", 3).labels == truth).mean() >= 0.96


def test_a_fine_pattern_is_not_taken_for_noise():
    truth = (np.indices((64, 64)) // 4).sum(axis=0) % 2
    found = segment(np.random.default_rng(0).normal(100 * truth, 1), 2)
    assert found.smoothing < 0.05 and (found.labels == truth).all()


def test_the_default_sees_through_noise_in_colour():
    truth = disc()[1]
    colours = np.array([[40, 40, 120], [60, 150, 60], [200, 120, 90]])
    image = np.random.default_rng(0).normal(colours[truth], 50)
    assert (segment(image, 3, channel_axis=-1).labels == truth).mean() >= 0.98


@pytest.mark.parametrize(("noise", "least"), [(0, 0.90), (0.09, 0.85)])
def test_on_a_brain_the_default_beats_fcm_with_or_without_a_median_filter(data_dir, noise, least):
    rivals = [np.mean(brain_dice(data_dir, name, noise)) for name in ("FCM", "Median")]
    assert np.mean(brain_dice(data_dir, "DLFCM", noise)) >= max(least, *rivals)


@pytest.mark.parametrize("method", METHODS)
def test_nothing_crosses_the_edge_or_the_mask(method):
    image = disc(sd=30)[0]
    padded, mask = np.pad(image, 3, constant_values=np.nan), np.pad(np.ones((96, 96)), 3)
    plain, masked = segment(image, 3, method=method), segment(padded, 3, method=method, mask=mask)
    np.testing.assert_array_equal(masked.memberships[3:-3, 3:-3], plain.memberships)
    assert (masked.labels[mask == 0] == -1).all() and not masked.memberships[mask == 0].any()
    assert (np.diff(plain.centers[:, 0]) > 0).all()
    np.testing.assert_array_equal(plain.sizes, np.bincount(plain.labels.ravel()))


@pytest.mark.parametrize("shape", [(90, 31), (40, 6, 7), (1, 500)])
def test_bands_give_the_same_memberships_as_the_whole_image(shape, monkeypatch):
    rng = np.random.default_rng(0)
    image, mask = (
        rng.normal(0, 20, shape) + 60 * rng.integers(3, size=shape),
        rng.random(shape) > 0.2,
    )
    mask.reshape(-1)[150:400] = False  # Some bands are empty.
    whole = segment(image, 3, mask=mask, smoothing=1, max_iter=5, tol=0)
    monkeypatch.setattr(coupled, "_BAND_VALUES", 1)
    banded = segment(image, 3, mask=mask, smoothing=1, max_iter=5, tol=0)
    np.testing.assert_allclose(banded.memberships, whole.memberships, atol=1e-6)


def test_types_units_layouts_and_threads_do_not_matter():
    image = np.tile(disc(sd=30)[0].astype("u1"), (2, 2))
    expected = segment(image, 3, n_jobs=1)
    np.testing.assert_array_equal(segment(image, 3, n_jobs=8).memberships, expected.memberships)
    forms = image.astype(">u2"), image * 2.0**-600, image + 1e9, np.asfortranarray(image)
    for form in (*forms, image[None], image[..., None]):
        np.testing.assert_array_equal(segment(form, 3).labels.squeeze(), expected.labels)
    first = segment(image[None], 3, channel_axis=0)
    np.testing.assert_array_equal(first.labels, expected.labels)


@pytest.mark.parametrize("method", METHODS)
def test_a_flat_image_is_one_segment(method):
    with pytest.warns(ConvergenceWarning, match="only 1 of the 2"):
        found = segment(np.full((5, 6), 7), 2, method=method)
    assert found.centers.tolist() == [[7]] and (found.memberships == 1).all()


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros((8, 8, 3)), {}, "may be in colour"),
        (np.zeros(9), {}, "2 or 3 axes"),
        (np.eye(5), {"channel_axis": 2}, "no channel axis"),
        (np.eye(5), {"mask": np.ones((5, 4))}, r"\(5, 4\).*\(5, 5\)"),
        (np.eye(5), {"mask": np.zeros((5, 5))}, "0 pixels"),
        (np.eye(5), {"method": "dbscan"}, "method must be"),
        (np.eye(5), {"method": "fcm", "smoothing": 2}, "does not smooth"),
        ([[1, 2], [np.nan, 3]], {}, r"pixel \(1, 0\)"),
        ([["a", "b"]], {}, "no real numbers"),
        (np.broadcast_to(0, (20_000, 20_000)), {}, "limit of 134,217,728 pixels"),
    ],
)
def test_bad_input_is_named(image, options, message):
    with pytest.raises(InputError, match=message):
        segment(image, 2, **options)


@pytest.mark.filterwarnings("ignore:only")
def test_an_m_that_collapses_on_many_bands_names_a_better_one():
    bands = load_digits().data[:1600].reshape(40, 40, 64)
    with pytest.warns(ConvergenceWarning, match=r"coincide; use m=1\.0"):
        segment(bands, 10, method="fcm", channel_axis=-1, m=2)


@pytest.mark.filterwarnings("error")
def test_the_default_m_keeps_more_segments_than_regions_apart():
    rng = np.random.default_rng(0)
    bands = rng.normal(np.repeat([0, 3], 30)[:, None, None], 1, (60, 60, 100))
    found = segment(bands, 4, method="fcm", channel_axis=-1)
    assert pdist(found.centers).min() > 0.3


def test_too_many_memberships_are_refused(monkeypatch):
    monkeypatch.setattr(segmenting, "MOST_MEMBERSHIPS", 60)
    with pytest.raises(InputError, match="at most 2"):
        segment(np.eye(5), 3)
