"""How the page draws the newer blocks, on a phone's width."""

import pytest
from playwright.sync_api import expect

from bot.render.blocks import kit, payloads
from bot.webchat.server import serve_chat

pytestmark = pytest.mark.xdist_group("chromium")

MARKUP = "<b>&amp;</b>"
DRAW = """async (blocks) => {
    const { render } = await import("/blocks.js");
    window.pressed = [];
    document.querySelector("main").hidden = true;
    document.body.prepend(Object.assign(document.createElement("div"), { id: "drawn" }));
    drawn.append(...render(blocks, ({ action_id, value }) => pressed.push([action_id, value])));
}"""
LIST_CRAMPED_TEXTS = """(svg) => {
    const texts = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
    const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return texts.filter(([, a]) => a.left < 0 || a.right > innerWidth || texts.some(([, b]) => meet(a, b)));
}"""


@pytest.fixture
def page(browser, keyed):
    with serve_chat(keyed, "ana", 0) as address, browser.new_page(viewport={"width": 360, "height": 700}) as page:
        page.goto(address)
        yield page


def make_chart(kind, labels, **series):
    lines = [
        {"name": name, "data": [{"label": label, "value": value} for label, value in zip(labels, values, strict=True)]}
        for name, values in series.items()
    ]
    chart = {"type": kind, "series": lines, "axis_config": {"categories": labels}}
    return {"type": "data_visualization", "title": MARKUP, "chart": chart}


def test_charts_are_to_scale_legible_and_read_by_keyboard(page):
    days = [f"{day} Nov 2026" for day in range(1, 21)]
    charts = [
        make_chart("bar", ["a", "b"], now=[10, -5], before=[0.004, 0]),
        make_chart("bar", ["W" * 20, MARKUP], now=[-2e9, 1e9]),
        make_chart("line", days, now=range(-10, 10)),
        make_chart("line", ["a"], now=[0]),
    ]
    page.evaluate(DRAW, charts)
    plots = page.locator("#drawn .plot svg")
    expect(plots).to_have_count(len(charts))
    assert [plot.evaluate(LIST_CRAMPED_TEXTS) for plot in plots.all()] == [[]] * len(charts)

    up, down = (bar.bounding_box() for bar in plots.nth(0).locator(".series-0 rect").all())
    assert (up["height"], up["y"] + up["height"]) == pytest.approx((2 * down["height"], down["y"]), abs=0.1)
    left, right = (bar.bounding_box() for bar in plots.nth(1).locator(".series-0 rect").all())
    assert (left["width"], left["x"] + left["width"]) == pytest.approx((2 * right["width"], right["x"]), abs=0.1)

    page.get_by_role("img").first.focus()
    expect(page.locator(".readout").first).to_have_text("a: now 10 · before 0.004")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".readout").first).to_have_text("b: now -5 · before 0")
    assert page.locator("b").count() == 0


def test_a_table_sorts_and_pages_and_the_controls_work_by_keyboard(page):
    amounts = [{"type": "raw_number", "value": value, "text": f"${value}"} for value in (90, 100, -5)]
    cells = [{"type": "raw_text", "text": "Amount"}, {"type": "raw_text", "text": MARKUP}, *amounts]
    sql = f"SELECT '{MARKUP}', a * b * c"
    choices = [payloads.VerifyButton(1), payloads.TakeBackButton(1), payloads.WrongButton(1)]
    blocks = [
        {"type": "data_table", "caption": "Amounts", "page_size": 3, "rows": [[cell] for cell in cells]},
        kit.folded("SQL", kit.code_sections(sql)),
        *kit.buttons(kit.menus([("Verify", choices[0]), ("Take back", choices[1])])),
        kit.thumbs(("Helpful", payloads.HelpfulButton(1)), ("Wrong", choices[2])),
        {"type": "image", "image_url": "/elsewhere.png", "alt_text": "A chart"},
    ]
    page.evaluate(DRAW, blocks)
    for shown in (["$-5", "$90", "$100"], ["$100", "$90", "$-5"], [MARKUP, "$90", "$100"]):
        page.get_by_role("button", name="Amount").press("Enter")
        expect(page.get_by_role("cell")).to_have_text(shown)
    page.get_by_role("button", name="Next page").press("Enter")
    expect(page.get_by_role("cell")).to_have_text(["$-5"])

    expect(page.locator("pre")).to_be_hidden()
    page.locator("summary").press("Enter")
    expect(page.locator("pre:visible")).to_have_text(sql)
    for key in ["Tab", "Tab", "Enter", "Escape", "Enter", "ArrowDown", "Enter", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    assert [payloads.decode_payload(*press) for press in page.evaluate("pressed")] == choices[1:]
    assert page.locator("b, img").count() == 0
