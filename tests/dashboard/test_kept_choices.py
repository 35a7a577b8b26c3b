"""No choice of a user's is lost."""

import re
import sys
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from cpll_core import uniform_candidates
from tests.dashboard.looking import ALPHA, at_rest, choose, downloaded, painted

COMMAND = [sys.executable, "-m", "dashboard.cli"]
SESSION = "document.querySelector('.cpll').panel.frame.session"


def test_actions_during_and_after_a_restart_reach_the_new_server(window, page, serve, tmp_path):
    idle = window.new_page()
    with serve(COMMAND, tmp_path) as (address, _):
        for tab in (page, idle):
            tab.goto(f"{address}/?methods=proden&splits=1&alpha=0.2")
            painted(tab, "alpha=0.2")
            expect(tab.locator(".cpll")).to_have_attribute("data-scenes", "5")
            at_rest(tab)
    session = idle.evaluate(SESSION)
    expect(page.locator("[data-test-connection-state=CONNECTED]")).to_have_count(0)
    page.locator(ALPHA).fill("49")
    page.get_by_role("button", name="Scores and sizes").click()
    with serve(COMMAND, tmp_path, port=urlsplit(address).port):
        painted(page, "chart=scores", "alpha=0.5")
        expect(page).to_have_url(re.compile("alpha=0.5"))
        at_rest(page)
        assert pd.read_csv(downloaded(page, "CSV"))["alpha"].tolist() == [0.5]
        idle.wait_for_function(f"old => {SESSION} !== old", arg=session)
        at_rest(idle)
        choose(idle, "Score", "lac")
        painted(idle, "score=lac", "alpha=0.2")


def test_the_last_method_stays_selected(page, dashboard):
    page.goto(f"{dashboard}/?methods=pico&splits=1")
    painted(page, "methods=pico")
    pills = page.locator(".st-key-widget_methods")
    pills.get_by_text("PiCO").click()
    expect(pills.locator("[aria-pressed=true]")).to_have_text(["PiCO"])
    pills.get_by_text("CWE").click()
    expect(page.locator("[data-method] th")).to_contain_text(["PiCO", "CWE"])
    expect(page.locator("[data-method]")).to_have_count(2)


def test_replacing_the_sheet_keeps_the_rule_and_a_reload_says_why_the_file_is_gone(
    page, dashboard, simulate, tmp_path
):
    probs, labels = simulate(400, 4)
    names = np.array(list("abcd"))
    candidates = ["|".join(names[row]) for row in uniform_candidates(labels, 4, 0.4)]
    outputs = pd.DataFrame(probs, columns=names).assign(candidates=candidates)
    outputs.to_csv(tmp_path / "f.csv", index=False)
    page.goto(f"{dashboard}/?page=data&rule=verified")
    page.locator("input[type=file]").set_input_files(tmp_path / "f.csv")
    expect(page.get_by_role("button", name="Use the default rule")).to_be_visible()
    sheet = pd.read_csv(downloaded(page, "Download the sheet"), dtype={"label": object})
    sheet["label"] = names[labels[sheet["id"]]]
    for name in ("first.csv", "second.csv"):
        sheet.to_csv(tmp_path / name, index=False)
        page.locator("input[type=file]").last.set_input_files(tmp_path / name)
        expect(page.get_by_text(f"{name} is in use")).to_be_visible()
        expect(page.locator(".cpll-facts dd").first).to_have_text("lac, verified")
        page.get_by_role("button", name="Remove it").last.click()
        expect(page.get_by_role("button", name="Use the default rule")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Your uploaded file is gone")).to_be_visible()
