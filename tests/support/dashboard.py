"""Steps in the dashboard's page that several tests take."""


def go(page, view):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()
