"""On random tag soup, the words that are read are those that Chromium lays out."""

import random
import re

from playwright.sync_api import sync_playwright

from tests.features.reading.mails import read_html, words
from tests.support.programs import require

# Without the tags on which mail clients differ, or whose text a browser draws in a widget.
TAGS = """
    div p span b i a font table tr td tbody caption colgroup col desc title template style script
    xmp iframe noframes noscript button form li ul dd h1 br hr img input link meta body html head
    frameset embed marquee nobr ruby rt rp dialog pre center label datalist fieldset legend
""".split()  # noqa: SIM905
ATTRIBUTES = [*[""] * 6, " hidden", " style=display:none", " style=display:block", " class=a"]
ATTRIBUTES += [" class='b a'", " id=c", ' a"b=c', " =x", " title='>'", " open", " href=x", "/"]
SELECTORS = [".a", ".b .a", "#c", "p b", "div>*", "td+td", "li~li", "[title]", "p>b:first-child"]
NOISE = ["<!--", "-->", "<![CDATA[", "]]>", "<?x>", "<!>", "&amp", "<", "</>"]

LAID_OUT = """pages => pages.map(source => {
    const page = document.querySelector("iframe").contentDocument;
    page.open(), page.write("<body>" + source), page.close();
    const walker = page.createTreeWalker(page, NodeFilter.SHOW_TEXT), shown = [];
    while (walker.nextNode()) {
        const range = page.createRange(), node = walker.currentNode;
        range.selectNodeContents(node);
        if (range.getClientRects().length) shown.push(node.data);
    }
    return shown.join(" ");
})"""


def soup(rng):
    tags = rng.sample(TAGS, rng.randint(2, 9))
    pieces = [f"<style>{rng.choice(SELECTORS)}{{display:none}}</style>"] * (rng.random() < 0.4)
    for number in range(rng.randint(1, 14)):
        tag = rng.choice(tags)
        choices = [f"<{tag}{rng.choice(ATTRIBUTES)}>", f"</{tag}>", rng.choice(NOISE)]
        pieces += *rng.choices(choices, [9, 4, 1]), f" w{number}z " * (rng.random() < 0.6)
    return "".join(pieces)


def test_the_words_read_are_those_that_a_browser_shows():
    rng = random.Random(0)
    pages = [soup(rng) for _ in range(500)]
    chromium = require("chromium")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        tab.set_content("<iframe sandbox=allow-same-origin></iframe>")
        shown = tab.evaluate(LAID_OUT, pages)
    for source, text in zip(pages, shown, strict=True):
        read = words(read_html(source))
        assert re.findall(r"w\d+z", read) == re.findall(r"w\d+z", text), source
