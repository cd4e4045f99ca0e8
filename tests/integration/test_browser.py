"""The published pages in Chromium, at desktop, tablet and phone widths."""

import csv
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support import list_days

PHONE_WIDTH = 360
VIEWPORT_WIDTHS = (1280, 800, PHONE_WIDTH)
VIEWPORT_HEIGHT = 740
# Smaller text in a figure is hard to read on a phone.
MIN_FONT_PIXELS = 10.5

HTML_LABEL = "<script>alert(1)</script>"
ACCENTED_LABEL = "Zürich 東京"
LONG_LABEL = "a very long name " * 9
GROUP_LABELS = [HTML_LABEL, "$x^{$", "=1+1", "NA", ACCENTED_LABEL, LONG_LABEL]

FIND_CLIPPED_TEXT = """() =>
    [...document.querySelectorAll("td, th, p, li, pre, img, h1, h2, h3, a")]
    .filter((element) => element.checkVisibility())
    .filter((element) => {
        const textRange = document.createRange();
        textRange.selectNodeContents(element);
        const container = element.closest(".table") ?? document.documentElement;
        const bounds = container.getBoundingClientRect();
        return [element, textRange].map((item) => item.getBoundingClientRect()).some(
            (box) => box.width && (box.right > bounds.right + 1 || box.left < bounds.left - 1));
    })
    .map((element) => element.textContent.slice(0, 40) || element.tagName)"""
# Returns an SVG's clipped text, and its smallest font size as a fraction of its width.
MEASURE_SVG_TEXT = """() => {
    const bounds = document.documentElement.getBoundingClientRect();
    const texts = [...document.querySelectorAll("text")];
    const isClipped = (box) => box.left < bounds.left - 1 || box.right > bounds.right + 1
        || box.top < bounds.top - 1 || box.bottom > bounds.bottom + 1;
    const getFontSize = (text) => parseFloat(getComputedStyle(text).fontSize);
    return [
        texts.filter((text) => isClipped(text.getBoundingClientRect())).map((t) => t.textContent),
        Math.min(...texts.map(getFontSize)) / document.documentElement.viewBox.baseVal.width,
    ];
}"""


@pytest.fixture
def page(program):
    """A page whose `errors` lists console messages, exceptions, dialogs and network requests."""

    def record_dialog(dialog):
        page.errors.append("dialog")
        dialog.dismiss()

    def record_network_request(request):
        if not request.url.startswith(("file:", "data:")):
            page.errors.append(request.url)

    with sync_playwright() as playwright:
        options = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=options)
        page = browser.new_page()
        page.errors = []
        page.on("console", lambda message: page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("dialog", record_dialog)
        page.on("request", record_network_request)
        yield page
        browser.close()


def assert_page_fits(page, path):
    """With every section expanded, nothing is clipped at any width, and every image loads."""
    for width in VIEWPORT_WIDTHS:
        page.set_viewport_size({"width": width, "height": VIEWPORT_HEIGHT})
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach((item) => item.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(FIND_CLIPPED_TEXT) == []
        assert page.evaluate(
            "[...document.images].every((image) => image.naturalWidth > 0 && image.alt.length > 20)"
        )
    assert page.errors == []


def assert_figures_are_legible(page, run_directory):
    paths = list((run_directory / "figures").glob("*.svg"))
    assert paths
    for path in paths:
        page.goto(path.as_uri())
        clipped_texts, min_font_fraction = page.evaluate(MEASURE_SVG_TEXT)
        assert clipped_texts == [], path.name
        assert min_font_fraction * PHONE_WIDTH >= MIN_FONT_PIXELS, path.name


def test_find_clipped_text_detects_an_overflowing_cell(page):
    cell = '<td style="white-space: nowrap">84 to 131</td>'
    page.set_content(f'<div class="table" style="width: 40px; overflow: auto"><table><tr>{cell}')
    assert page.evaluate(FIND_CLIPPED_TEXT) == ["84 to 131"]


def test_default_report_layout_links_and_media_styles(project, page):
    project.name = "shootings"
    for interval in (0.8, 0.9):
        project.run("--config", "offline=true", f"interval={interval}")
    first_run, second_run = project.runs
    assert_figures_are_legible(page, second_run)
    for directory in (project.results.parent, project.results):
        assert_page_fits(page, directory / "index.html")
    assert_page_fits(page, second_run / "report.html")
    chart_box = page.locator("header img").bounding_box()
    assert chart_box["width"] == PHONE_WIDTH
    assert chart_box["y"] + chart_box["height"] < VIEWPORT_HEIGHT
    assert f"eventrate verify results/shootings/runs/{second_run.name}" in page.inner_text("main")

    link_targets = {
        "Every run": project.results / "index.html",
        "The run before": first_run / "report.html",
    }
    for directory in (second_run, project.results / "latest"):
        for link_text, target in link_targets.items():
            page.goto((directory / "report.html").as_uri())
            page.get_by_role("link", name=link_text).click()
            assert page.url == target.as_uri()

    collapsed_heading = page.get_by_text("Draws from the posterior")
    assert not collapsed_heading.is_visible()
    page.emulate_media(media="print")
    assert collapsed_heading.evaluate("element => element.checkVisibility()")
    page.emulate_media(media="screen", color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 20, 20)"


def test_group_labels_with_markup_are_escaped_sortable_and_searchable(project, page):
    rng = np.random.default_rng(0)
    rows = [
        (day, rng.choice(GROUP_LABELS[: 2 + day.day % 5]))
        for day in list_days("2018-01-01", "2020-12-31")
    ]
    with (project.directory / "log.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("date", "place"), *rows])
    project.configure(
        source="log.csv",
        columns={"group": "place"},
        period="week",
        events="<b>$falls$",
        title="<i>",
    )
    project.run()
    assert_figures_are_legible(page, project.latest)
    assert_page_fits(page, project.latest / "report.html")
    assert "compares counts, not risk" in project.read_report_text()
    assert "\n'=1+1," in (project.latest / "tables/groups.csv").read_text()
    figure = ElementTree.parse(project.latest / "figures/groups.svg").getroot()
    assert "$x^{$" in "".join(figure.itertext())

    names = page.locator("#group-table tbody tr:visible td:first-child")
    assert sorted(names.all_text_contents()) == sorted(label.strip() for label in GROUP_LABELS)
    page.get_by_role("button", name="Count").click()
    assert names.first.text_content() == LONG_LABEL.strip()
    search_box = page.get_by_label("Find a group")
    search_box.fill("SCRIPT")
    assert names.all_text_contents() == [HTML_LABEL]
    search_box.fill("zurich")
    assert names.all_text_contents() == [ACCENTED_LABEL]
    search_box.fill("nowhere")
    assert page.get_by_role("status").text_content() == "No group matches."
    assert page.errors == []
