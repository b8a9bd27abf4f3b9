"""The report in Chromium, which must be on PATH. `nox -s browser` runs this file."""

import datetime
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import ad_table

MARKUP = "<img src=x onerror=alert(1)>"
CLOSERS = "</title></script></td><b>{{7*7}}\"'"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.fail("chromium is not on PATH; on Debian: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """A table in German spelling, and a series. Both have markup wherever a user's text can be."""
    folder, rng = tmp_path_factory.mktemp("reports"), np.random.default_rng(0)
    amount = rng.normal(1000, 100, 300)
    amount[[7, 30, 90]] = 48_200, 9_000.5, -350
    days = rng.normal(30, 3, 300).round().astype(int).astype(str).astype(object)
    days[30] = CLOSERS
    source = folder / f"{MARKUP}.csv"
    pl.DataFrame(
        {
            "ref": [f"{number:04d}" for number in range(300)],
            "shop": [("Café Nord", MARKUP, CLOSERS)[number % 3] for number in range(300)],
            MARKUP: [f"{value:_.2f}".replace(".", ",").replace("_", ".") for value in amount],
            "days": days.tolist(),
            "bad": np.isin(np.arange(300), [7, 30, 90]),
        }
    ).write_csv(source, separator=";")
    ad_table.detect(source, by="shop", truth="bad", report=folder / "table.html")

    level = np.sin(np.arange(1200) / 8) + rng.normal(0, 0.05, 1200)
    level[900] += 5
    start = datetime.datetime(2024, 1, 1)
    series = {"at": [start + datetime.timedelta(hours=hour) for hour in range(1200)]}
    series |= {MARKUP: level, CLOSERS: rng.normal(size=1200)}
    ad_table.detect(pl.DataFrame(series), time="at", report=folder / "series.html")
    return folder


@pytest.fixture
def visit(browser, reports):
    """Open a report. Any request, dialog or error, then or later, fails the test."""
    contexts, surprises = [], []

    def visit(name, **settings):
        url = (reports / f"{name}.html").as_uri()
        contexts.append(browser.new_context(offline=True, **settings))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.url == url or surprises.append(request.url))
        page.on("dialog", lambda dialog: (surprises.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: surprises.append(message.text))
        page.on("pageerror", lambda error: surprises.append(error.message))
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert surprises == []


def column(page, name):
    position = page.locator("#rows th").all_inner_texts().index(name) + 1
    return page.locator(f"#rows tbody tr:visible td:nth-child({position})").all_inner_texts()


def sort_by(page, name):
    page.locator("#rows").get_by_role("button", name=name).click()


def test_sorting_goes_by_value_and_keeps_rows_whole(visit):
    page = visit("table")
    before = dict(zip(column(page, "ref"), column(page, MARKUP), strict=True))
    assert "0007" in list(before)[:3]
    for descending in (False, True):
        sort_by(page, MARKUP)
        texts = column(page, MARKUP)
        values = [float(text.replace(".", "").replace(",", ".")) for text in texts]
        assert values == sorted(values, reverse=descending)
        assert dict(zip(column(page, "ref"), texts, strict=True)) == before
    page.locator("#rows").get_by_role("button", name="Rank").press("Enter")
    assert column(page, "ref") == list(before)


def test_searching(visit):
    page = visit("table")
    shops, search = column(page, "shop"), page.get_by_label("Search these rows")
    search.fill("NORD cafe")
    assert column(page, "shop") == ["Café Nord"] * shops.count("Café Nord") != []
    assert page.locator("#rows output").inner_text().startswith(f"{shops.count('Café Nord')} of")
    search.fill("48.200")
    assert column(page, "ref") == ["0007"]
    search.fill("(.*")
    assert column(page, "ref") == []
    search.fill("")
    assert column(page, "shop") == shops


def test_a_dot_on_the_map_leads_to_its_row_even_during_a_search(visit):
    page = visit("table")
    page.get_by_label("Search these rows").fill("no such row")
    page.locator('#map a[href="#row-8"]').dispatch_event("click")
    page.locator("tr:target").wait_for()
    assert "0007" in page.locator("tr:target").inner_text()


@pytest.mark.parametrize("name", ["table", "series"])
def test_markup_stays_text(visit, name):
    page = visit(name)
    assert page.locator("img, b").count() == 0
    assert page.locator("script").count() == 1
    text = page.locator("main").inner_text()
    assert MARKUP in text
    assert CLOSERS in text
    if name == "table":
        assert page.title() == f"{MARKUP}.csv: anomaly report"


def test_the_event_is_marked_where_the_spike_is(visit):
    page = visit("series")
    plot = page.locator(".timeline svg").first
    frame, mark = plot.bounding_box(), plot.locator('a[href="#event-1"] path').bounding_box()
    left, right = ((mark["x"] + w - frame["x"]) / frame["width"] for w in (0, mark["width"]))
    assert 0.7 < left <= 900.5 / 1200 <= right < 0.8
    assert "2024-02-07 12:00" in page.locator("#event-1").inner_text()


@pytest.mark.parametrize(
    ("name", "parts"),
    [("table", "#map #grade #groups"), ("series", ".timeline #close-ups #events")],
)
def test_every_part_shows_on_a_phone_without_scripts(visit, name, parts):
    page = visit(name, viewport={"width": 360, "height": 740}, java_script_enabled=False)
    for part in f"#summary #distribution #importance #rows #columns {parts}".split():
        area = page.locator(part).bounding_box()
        assert area["height"] > 50
        assert 0 <= area["x"] < area["x"] + area["width"] <= 360
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not page.get_by_label("Search these rows").is_visible()
