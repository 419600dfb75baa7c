import shutil

import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline

from densemeans import KMeans, TablePreparer, report
from densemeans.reporting.comparison import MEASURES

MARKUP = '<script>document.title="run"</script>'
IMAGE = '"><img src=x>'
NAMES = ["年收入（万元）", "متوسط الدخل", "$x^2$ {{ 1 }}", "a_long_name_with_no_spaces_" * 6]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        pytest.skip("install Chromium to test the report in a browser")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Open a page. The test fails if it asks for anything else or logs anything."""
    tab, path, events = browser.new_page(offline=True), tmp_path / "page.html", []
    tab.on("request", lambda request: events.append(request.url))
    tab.on("console", lambda message: events.append(message.text))
    tab.on("pageerror", events.append)

    def show(text):
        path.write_text(text, encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    yield show
    tab.close()
    assert events == [path.as_uri()]


def blobs_report(k, width):
    names = [f"{NAMES[column % 4]}{column}" for column in range(width)]
    table = pd.DataFrame(make_blobs(600, width, centers=k, random_state=0)[0], columns=names)
    return report(make_pipeline(TablePreparer(), KMeans(k)).fit(table), table)


def overflow(tab, width):
    tab.set_viewport_size({"width": width, "height": 800})
    return tab.evaluate("document.documentElement.scrollWidth") - width


@pytest.mark.parametrize(("k", "width"), [(2, 2), (30, 2), (2, 200), (30, 200)])
def test_the_page_fits_a_desktop_a_phone_and_paper(show, k, width):
    tab = show(blobs_report(k, width).html)
    assert tab.locator(".card").count() == k
    assert NAMES[0] in tab.text_content("main")
    assert overflow(tab, 1200) <= 0
    assert overflow(tab, 360) <= 0
    tab.emulate_media(media="print")
    assert overflow(tab, 690) <= 0


def test_markup_in_cells_and_headers_stays_text(show):
    table = pd.DataFrame({MARKUP: [1.5, 2, 3, 20, 21, 22] * 3, "kind": [IMAGE] * 9 + ["=1+1"] * 9})
    model = make_pipeline(TablePreparer(), KMeans(2)).fit(table)
    tab = show(report(model, table, title=MARKUP, source=IMAGE, command=MARKUP).html)
    assert tab.locator("script, img").count() == 0
    assert tab.title() == MARKUP
    for text in (MARKUP, IMAGE, "=1+1"):
        assert text in tab.inner_text("#columns")


def test_a_comparison_fits_a_phone_and_keeps_text_as_text(show):
    results = pd.DataFrame({"inertia": [1e9, 2e9], "nmi": [0.9, 0.8]}, index=[MARKUP, "random"])
    tab = show(report(results).html)
    assert MARKUP in tab.inner_text("#results")
    assert overflow(tab, 360) <= 0


def test_a_full_comparison_needs_no_scrolling_on_a_desktop(show):
    columns = {
        f"{name}{end}": [value]
        for name in MEASURES
        for end, value in (("", 0.000297), ("_min", 0.000216), ("_max", 0.000409))
    }
    tab = show(report(pd.DataFrame(columns, index=["modified-global"])).html)
    tab.set_viewport_size({"width": 1200, "height": 800})
    assert tab.locator("#results .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_typical_rows_long_number_stays_on_one_line(show):
    table = pd.DataFrame({"turnover": make_blobs(90, 1, random_state=0)[0][:, 0] * 1e11}).round()
    tab = show(report(KMeans(3).fit(table), table).html)
    lines = "cells => cells.map(cell => cell.getClientRects().length)"
    for width in (1200, 360):
        assert overflow(tab, width) <= 0
        assert set(tab.locator(".typical td bdi").evaluate_all(lines)) == {1}


def test_a_notebook_keeps_its_own_style(show):
    inline = blobs_report(2, 2)._repr_html_()
    tab = show(f'<!doctype html><meta charset="utf-8"><h1>Notebook</h1>{inline}')
    assert tab.frame_locator("iframe").locator(".card").count() == 2
    assert tab.evaluate("document.styleSheets.length") == 0
