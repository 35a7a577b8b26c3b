"""What a page shows can be seen: in either theme, with a keyboard, and in a paper."""

import shutil
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect

from cpll_core.files.export import to_latex
from dashboard.content import panels
from dashboard.content.exhibits.exhibit import Exhibit
from dashboard.content.tables import explore_table
from dashboard.plots import exhibits_of
from tests.dashboard.looking import at_rest, painted, visitor

# Each text whose contrast with what lies behind it is under WCAG's 4.5 to 1
FAINT_TEXTS = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = () => [0.2126, 0.7152, 0.0722].reduce((sum, weight, i) => {
    const value = canvas.getImageData(0, 0, 1, 1).data[i] / 255;
    return sum + weight * (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  }, 0.05);
  const paint = (fillStyle, globalAlpha = 1) =>
    Object.assign(canvas, { fillStyle, globalAlpha }).fillRect(0, 0, 1, 1);
  const nodes = document.querySelectorAll("[data-testid=stApp] :not(svg *, style, script)");
  return [...nodes].flatMap((node) => {
    const text = [...node.childNodes].filter((n) => n.nodeType === 3).map((n) => n.data).join("");
    if (!/\\w/.test(text) || !node.checkVisibility({ opacityProperty: true })) return [];
    if (node.closest(":disabled, [data-testid=stIconMaterial]")) return [];
    const styles = [];
    const backgrounds = [];
    for (let at = node; at; at = at.parentElement) {
      styles.unshift(getComputedStyle(at));
      // A slider's value is a child of its thumb, but is drawn above the thumb and not on it.
      const isThumb = at.matches(":has(> [data-testid=stSliderThumbValue])");
      if (!isThumb) backgrounds.unshift(styles[0].backgroundColor);
    }
    for (const background of backgrounds) paint(background);
    const behind = luminance();
    paint(styles.at(-1).color, styles.reduce((product, style) => product * style.opacity, 1));
    const ratio = Math.max(behind / luminance(), luminance() / behind);
    return ratio < 4.5 ? [`${text}: ${ratio.toFixed(1)}`] : [];
  });
}"""
IS_UNDER_THE_SLIDERS = """() => {
  const [focused, sliders] = [document.activeElement, document.querySelector(".sliders")];
  const [own, theirs] = [focused, sliders].map((node) => node.getBoundingClientRect());
  return !sliders.contains(focused) && own.top < theirs.bottom && own.bottom > theirs.top;
}"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_text_has_enough_contrast(page, dashboard, theme):
    page.emulate_media(color_scheme=theme)
    page.goto(f"{dashboard}/?score=lac&epsilon=0.7&splits=1&methods=proden,pico")
    for name in ("Explore", "Images"):
        page.get_by_text(name, exact=True).click()
        painted(page, "page=images" if name == "Images" else "score=lac")
        at_rest(page)
        if name == "Images":
            expect(page.get_by_test_id("stSliderThumbValue").first).to_be_visible()
        page.mouse.move(0, 0)
        page.wait_for_function(f"() => !({FAINT_TEXTS})().length || (window.n = -~window.n) > 60")
        assert page.evaluate(FAINT_TEXTS) == []


def test_the_focus_never_goes_under_the_sliders(page, dashboard):
    page.set_viewport_size({"width": 1280, "height": 600})
    page.goto(f"{dashboard}/?splits=1")
    painted(page, "splits=1")
    page.get_by_role("button", name="LaTeX").focus()
    while not page.evaluate("document.activeElement.matches('.sliders input')"):
        page.keyboard.press("Shift+Tab")
        assert not page.evaluate(IS_UNDER_THE_SLIDERS), page.locator(":focus").inner_text()


def test_a_score_does_not_have_its_bars_colour(page, dashboard):
    page.goto(f"{dashboard}/?score=lac&splits=1")
    page.locator(".pictures .card").first.click()
    bar = page.locator(".barlayer .point path").first.evaluate("p => getComputedStyle(p).fill")
    expect(page.locator(".scatterlayer .point").first).not_to_have_css("fill", bar)


def exported_tables():
    cell = {"dataset": "cifar10", "rho": 100, "epsilon": 0.3, "methods": "records,proden"}
    cell |= {"calibration_size": 100, "splits": 1}
    links = [{"page": "compare", "compare": tab, **cell} for tab in ("leaderboard", "reliability")]
    links += [{"page": "compare", "baselines": 1}, {"page": "paper", "script_cut": 1}]
    files = [f for link in links for exhibit in exhibits_of(visitor(**link)) for f in exhibit.files]
    sets = explore_table(panels.cell_curves(visitor(**cell)), 0.1)
    files += Exhibit("sets", {}, table=sets).files
    return [file.content for file in files if file.name.endswith(".tex")]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_every_latex_table_fits_the_text_width_of_article(tmp_path):
    letters = [chr(code) for code in range(33, 127)] + list("αερŷ±−▼△✓≥≤×∞")
    extremes = [
        pd.DataFrame({f"{letter * 3}{i}": [letter * length] for i in range(14)})
        for letter in letters
        for length in (2, 7)
    ]
    extremes.append(pd.DataFrame({"Method": ["long_name" * 20], "Top-1": ["0.912 ± 0.001"]}))
    tables = [*exported_tables(), *(to_latex(table, "Caption") for table in extremes)]
    body = "\\clearpage\n".join(tables)
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}"
    (tmp_path / "all.tex").write_text(document + r"\end{document}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    assert [line for line in done.stdout.splitlines() if line.startswith("Overfull \\hbox")] == []
