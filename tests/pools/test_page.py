"""The pools page, in a browser."""

from tests.web.conftest import browser, site, visit  # noqa: F401


def test_a_small_pool_says_what_it_takes_and_a_slider_bends_its_picks(site, visit, tmp_path):  # noqa: F811
    from playwright.sync_api import expect

    (catalogue := tmp_path / "food.csv").write_text(
        "item,title,price\na,<b>Dear</b>,30\nb,Fair,9\nc,Cheap,2\n"
    )
    page = visit(site.start("alice"), "pools")
    page.get_by_role("button", name="Create a pool").click()
    page.get_by_label("Name", exact=True).fill("Food")
    page.get_by_label("Catalogue").set_input_files(catalogue)
    page.get_by_role("button", name="Create", exact=True).click()
    expect(page.get_by_text("It takes 100 more members")).to_be_visible()

    picks = page.locator(".pool-picks .title")
    page.get_by_role("slider", name="price").fill("-3")
    expect(picks).to_have_text(["Cheap", "Fair", "<b>Dear</b>"])
    page.get_by_role("slider", name="price").fill("3")
    expect(picks).to_have_text(["<b>Dear</b>", "Fair", "Cheap"])
    page.get_by_label("Your rating of Fair").select_option("4.5")
    expect(picks).to_have_text(["<b>Dear</b>", "Cheap"])
    expect(page.locator(".pool-items select")).to_have_value("4.5")
