"""The report in Chromium and Firefox. `nox -s browser` runs this file.

Both browsers and their drivers, chromedriver and geckodriver, must be on PATH.
"""

import base64
import csv
import datetime
import io
import re
import shutil

import numpy as np
import polars as pl
import pypdf
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import ad_table
from ad_cli.main import main

MARKUP = "<img src=x onerror=alert(1)>"
CLOSERS = "</title></script></td><b>{{7*7}}\"'"
FORMULA = '=SUM(1,"é")'
PHONE = 375
# No name resolves in either browser, and their own updates and reports are switched off.
CHROMIUM_FLAGS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--disable-quic"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--hide-scrollbars", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "browser.download.alwaysOpenPanel": False,
    "browser.download.folderList": 2,
}
# Runs before each page. Its policy turns any attempt at a request into a violation.
WATCH = """() => {
  window.surprises = [];
  addEventListener("error", (event) => surprises.push(event.message));
  addEventListener("securitypolicyviolation", (event) => surprises.push(event.blockedURI));
}"""


def program(name):
    return shutil.which(name) or pytest.fail(f"{name} is not on PATH; see docs/development.md")


def start(name, downloads):
    """Selenium is given every path, so it downloads nothing."""
    if name == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location, options.enable_bidi = program("chromium"), True
        options.arguments.extend(CHROMIUM_FLAGS)
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program("firefox-esr"), True
    options.add_argument("--headless")
    options.preferences.update(FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)})
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


class Page:
    """A browser's tab, in the words of someone who reads the report."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.run = driver, downloads, driver.execute_script
        driver.script.pin(WATCH)

    def open(self, path, width=1280):
        size = {"width": width, "height": 800}
        tab = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=tab, viewport=size)
        self.driver.get(path.as_uri())
        return self

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def click(self, selector):
        self.run("arguments[0].scrollIntoView({block: 'center'})", element := self.find(selector))
        element.click()

    def texts(self, selector):
        """Of the elements that show."""
        found = "[...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"
        return self.run(f"return {found}.map((e) => e.innerText)", selector)

    def box(self, selector):
        script = "return arguments[0].getBoundingClientRect().toJSON()"
        return self.run(script, self.find(selector))

    def place(self, name):
        return f":nth-child({self.texts('#rows th').index(name) + 1})"

    def column(self, name):
        return self.texts(f"#rows td{self.place(name)}")

    def rows(self):
        return [int(text.replace(",", "")) for text in self.column("Row")]

    def flagged(self):
        return {int(text) for text in self.texts("#rows .flagged td:first-child")}

    def search(self, words):
        self.find("#rows input").send_keys(Keys.CONTROL, "a")
        self.find("#rows input").send_keys(Keys.DELETE, words)

    def problem(self, name):
        return f"#problem-{self.texts('#problems td.name').index(name)}"

    def download(self):
        self.click("#review button")
        path = self.downloads / "verdicts.csv"
        # A browser reserves the name with an empty file, and renames another onto it.
        WebDriverWait(self.driver, 60, 0.05).until(lambda _: path.exists() and path.stat().st_size)
        return path

    def printed(self):
        """The text of each A4 sheet."""
        options = PrintOptions()
        options.set_page_size(PrintOptions.A4)
        document = io.BytesIO(base64.b64decode(self.driver.print_page(options)))
        return [sheet.extract_text() for sheet in pypdf.PdfReader(document).pages]


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with start(request.param, downloads) as driver:
        yield Page(driver, downloads)


@pytest.fixture
def page(tab):
    """An error or a request fails the test, and so does a dialog, which stops the driver."""
    yield tab
    for path in tab.downloads.iterdir():
        path.unlink()
    assert tab.run("localStorage.clear(); return window.surprises") == []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(scope="module")
def table(folder):
    """In German spelling, with markup wherever a user's text can be."""
    rng = np.random.default_rng(0)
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
    return folder / "table.html"


@pytest.fixture(scope="module")
def series(folder):
    rng = np.random.default_rng(0)
    level = np.sin(np.arange(1200) / 8) + rng.normal(0, 0.05, 1200)
    level[900] += 5
    start = datetime.datetime(2024, 1, 1)
    series = {"at": [start + datetime.timedelta(hours=hour) for hour in range(1200)]}
    series |= {MARKUP: level, CLOSERS: rng.normal(size=1200)}
    ad_table.detect(pl.DataFrame(series), time="at", report=folder / "series.html")
    return folder / "series.html"


@pytest.fixture(scope="module")
def stones(folder):
    """The file and its report. Rows 11 to 16 and 21 to 23 are far out, in the columns below."""
    rng = np.random.default_rng(0)
    columns = {name: rng.uniform(50, 60, 2000).round(2) for name in ("depth", "y", FORMULA)}
    columns["y"][[10, 11, 12]] = 900, 800, 700
    columns["depth"][[12, 13, 14, 15]] = -600, 600, 700, 800
    columns[FORMULA][[20, 21, 22]] = 500, 600, 700
    pl.DataFrame({**columns, "sold": ["yearly", "daily"] * 1000}).write_csv(folder / "stones.csv")
    ad_table.detect(folder / "stones.csv", report=folder / "stones.html")
    return folder / "stones.html"


@pytest.fixture(scope="module")
def wide(folder):
    numbers = np.random.default_rng(0).normal(5e6, 1e6, (12_000, 55)).round(2)
    frame = pl.DataFrame(numbers, schema=[f"measure_{number}" for number in range(55)])
    ad_table.detect(frame, detector="hbos", contamination=0.02, report=folder / "wide.html")
    return folder / "wide.html"


def test_the_whole_loop_from_marks_to_a_run_without_the_cleared_rows(page, stones, tmp_path):
    page.open(stones)
    assert page.flagged() == {11, 12, 13, 14, 15, 16, 21, 22, 23}
    assert not page.find("#review button").is_enabled()
    for row, verdict in ((11, "no"), (12, "no"), (12, "no"), (14, "no"), (14, "yes")):
        page.click(f"#row-{row} [value={verdict}]")
    page.click(f"{page.problem(f'extreme: {FORMULA}')} a")
    page.click("#whole-problem [value=no]")
    assert page.texts("#review output") == ["1 problem and 2 rows marked"]

    verdicts = page.download()
    with verdicts.open(encoding="utf-8-sig", newline="") as file:
        lines = {(each["row"], each["column"], each["verdict"]) for each in csv.DictReader(file)}
    assert lines == {("", f"'{FORMULA}", "no"), ("11", "", "no"), ("14", "", "yes")}

    # Without its first row the file has other row numbers, which must not mislead.
    later, again = tmp_path / "later.csv", tmp_path / "again.html"
    header, _, *rest = stones.with_suffix(".csv").read_bytes().splitlines(keepends=True)
    later.write_bytes(b"".join([header, *rest]))
    assert main(["detect", str(later), "--feedback", str(verdicts), "--report", str(again)]) == 0
    assert {row + 1 for row in page.open(again).flagged()} == {13, 15, 16}
    assert not {row + 1 for row in page.rows()} & {11, 14, 21, 22, 23}
    assert "used 3 verdicts (1 yes, 2 no)" in page.texts("main")[0]


def test_marks_stay_with_their_rows_through_sorting_and_a_reload(page, stones, table):
    page.open(stones).click(f"#rows th{page.place('depth')}")
    page.click("#row-15 [value=no]")
    page.click(f"{page.problem('extreme: y')} [value=yes]")
    assert page.open(table).texts("[aria-pressed=true]") == []
    page.open(stones)
    assert page.texts("[aria-pressed=true]") == ["Real", "Fine"]
    assert page.texts("#row-15 [aria-pressed=true]") == ["Fine"]


def test_marks_are_taken_where_the_browser_stores_nothing(page, stones):
    page.open(stones).run("Storage.prototype.setItem = () => { throw new Error('refused') }")
    page.click("#row-11 [value=no]")
    page.click("#row-12 [value=yes]")
    assert len(page.download().read_text("utf-8").splitlines()) == 3


def test_choosing_a_problem_shows_its_rows(page, stones):
    every = page.open(stones).rows()
    page.search("no such row")
    page.click(f"{page.problem('extreme: depth')} a")
    assert sorted(page.rows()) == [13, 14, 15, 16]
    assert page.texts("#rows output") == ["all its 4 rows"]
    assert 0 < page.box("#row-13")["top"] < 800
    page.search("low")
    assert page.rows() == [13]
    page.search("")
    Select(page.find("#rows select")).select_by_visible_text("All problems")
    assert page.rows() == every


def test_sorting_goes_by_value_and_keeps_rows_whole(page, table):
    before = dict(zip(page.open(table).column("ref"), page.column(MARKUP), strict=True))
    assert "0007" in list(before)[:3]
    for descending in (False, True):
        page.run("arguments[0].scrollBy(0, 99)", page.find("#rows .scroll"))
        assert page.find("#rows .scroll").get_property("scrollTop") > 0
        page.find(f"#rows th{page.place(MARKUP)}").click()
        assert page.find("#rows .scroll").get_property("scrollTop") == 0
        texts = page.column(MARKUP)
        values = [float(text.replace(".", "").replace(",", ".")) for text in texts]
        assert values == sorted(values, reverse=descending)
        assert dict(zip(page.column("ref"), texts, strict=True)) == before
    page.find(f"#rows th{page.place('Rank')} button").send_keys(Keys.ENTER)
    assert page.column("ref") == list(before)


def test_searching_the_values(page, table):
    shops = page.open(table).column("shop")
    page.search("NORD cafe")
    assert page.column("shop") == ["Café Nord"] * shops.count("Café Nord") != []
    assert page.texts("#rows output")[0].startswith(f"{shops.count('Café Nord')} of")
    page.search("48.200")
    assert page.column("ref") == ["0007"]
    page.search("(.*")
    assert page.column("ref") == []
    page.search("")
    assert page.column("shop") == shops


def test_a_search_takes_a_column_name_whole_and_stays_within_one_finding(page, stones):
    page.open(stones)
    for words, rows in (
        ("y", {11, 12, 13}),
        ("depth high", {14, 15, 16}),
        ("y hi yearly", {11, 13}),
    ):
        page.search(words)
        assert page.flagged() == rows


def test_after_back_the_box_and_the_table_agree(page, stones, table):
    every = page.open(stones).rows()
    page.search("depth high")
    found = page.rows()
    page.open(table).driver.back()
    assert page.rows() == (found if page.find("#rows input").get_property("value") else every)


@pytest.mark.parametrize("name", ["table", "series"])
def test_markup_stays_text(page, name, request):
    page.open(request.getfixturevalue(name))
    assert page.run("return document.querySelectorAll('img, b, script').length") == 1
    assert MARKUP in page.texts("main")[0]
    assert CLOSERS in page.texts("main")[0]
    if name == "table":
        assert page.driver.title == f"{MARKUP}.csv: anomaly report"


def test_the_event_is_marked_where_the_spike_is(page, series):
    page.open(series)
    frame, mark = page.box(".timeline svg"), page.box('.timeline a[href="#event-1"] path')
    left, right = ((mark[side] - frame["left"]) / frame["width"] for side in ("left", "right"))
    assert 0.7 < left <= 900.5 / 1200 <= right < 0.8
    assert "2024-02-07 12:00" in page.texts("#event-1")[0]
    assert page.texts("#review, .verdict") == []


def test_on_a_phone_a_row_keeps_its_number_in_sight_and_can_be_marked(page, wide):
    row = f"#row-{max(page.open(wide, PHONE).rows())}"
    page.click(f"{row} [value=no]")
    assert page.texts("#review output") == ["1 row marked"]
    frame = page.box("#rows .scroll")
    assert page.box(f"{row} .reason")["right"] <= frame["right"]
    digits = (
        "const r = new Range(); r.selectNodeContents(arguments[0]); return r.getClientRects()[0]"
    )
    score = page.run(f"{digits}.toJSON()", page.find(f"{row} .score"))
    assert not score["left"] < frame["right"] < score["right"], "the score is cut"
    assert page.box("#review button")["right"] <= PHONE
    for swipe in (0, 700):
        page.run("arguments[0].scrollLeft = arguments[1]", page.find("#rows .scroll"), swipe)
        number = page.box(f"{row} td")
        assert frame["left"] <= number["left"] + 1 < number["right"] < frame["right"]
        on_top = "return document.elementFromPoint(...arguments).innerText"
        assert re.fullmatch(r"1\d,\d{3}", page.run(on_top, number["right"] - 9, number["top"] + 9))
    assert page.run("return document.documentElement.scrollWidth") <= PHONE


@pytest.mark.parametrize(
    ("name", "parts"),
    [("table", "#problems #grade #groups"), ("series", ".timeline #close-ups #events")],
)
def test_every_part_shows_on_a_phone_without_scripts(page, name, parts, request, tmp_path):
    text = request.getfixturevalue(name).read_text("utf-8")
    (tmp_path / "mail.html").write_text(text[: text.rindex("<script>")], "utf-8")
    page.open(tmp_path / "mail.html", PHONE)
    for part in f"#summary #distribution #importance #rows #columns {parts}".split():
        area = page.box(part)
        assert area["height"] > 50
        assert 0 <= area["left"] < area["right"] <= PHONE
    assert page.run("return document.documentElement.scrollWidth") <= PHONE
    assert page.texts(".tools, .verdict, #review") == []


def test_a_wide_table_prints_on_a_few_sheets_with_its_numbers_whole(page, wide):
    rows = page.open(wide).column("Row")
    values = page.texts("#rows tbody tr:nth-child(-n + 100) td.given:not(.unprinted)")
    page.click("#rows tbody [value=no]")
    sheets = page.printed()
    words = re.findall(r"[\d,.]+|[A-Z][a-z]+", "\n".join(sheets))
    assert len(sheets) <= 14
    assert sum("Reason" in sheet for sheet in sheets) > 5, "the header is not repeated"
    assert len(values) >= 300
    assert {*rows[:100], *values} <= set(words)
    assert (words.count("Fine"), words.count("Real"), words.count("Download")) == (1, 0, 0)
