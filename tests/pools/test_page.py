"""The pools page, in a browser."""

from tests.web.conftest import browser, site, visit  # noqa: F401


def test_a_small_pool_says_what_it_takes_and_a_slider_bends_its_picks(site, visit, tmp_path):  # noqa: F811
    from playwright.sync_api import expect

    (catalogue := tmp_path / "food.csv").write_text(
        "item,title,price,My Rating\na,<b>Dear</b>,30,1\nb,Fair,9,5\nc,Cheap,2,4\n"
    )
    page = visit(site.start("alice"), "pools")
    page.get_by_role("button", name="Create a pool").click()
    page.get_by_label("Name", exact=True).fill("Food")
    page.get_by_label("Catalogue").set_input_files(catalogue)
    expect(page.get_by_text("Every member will see which items")).to_contain_text("“title” (<b>Dear</b>")
    expect(page.get_by_role("switch", name="My Rating 1, 4, 5")).not_to_be_checked()
    page.get_by_role("switch", name="price").check()
    page.get_by_role("button", name="Create", exact=True).click()
    expect(page.get_by_text("It takes 100 more members")).to_be_visible()
    expect(page.get_by_role("slider")).to_have_count(1)

    picks = page.locator(".pool-picks .title")
    page.get_by_role("slider", name="price").fill("-3")
    expect(picks).to_have_text(["Cheap", "Fair", "<b>Dear</b>"])
    page.get_by_role("slider", name="price").fill("3")
    expect(picks).to_have_text(["<b>Dear</b>", "Fair", "Cheap"])
    page.get_by_label("Your rating of Fair").select_option("4.5")
    expect(picks).to_have_text(["<b>Dear</b>", "Cheap"])
    expect(page.locator(".pool-items select")).to_have_value("4.5")
